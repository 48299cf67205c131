"""The CPU time of reading each format, beside that of the library call which no reader can avoid.

    python benchmarks/readers.py DATA

The hOCR and DjVu XML files are made from the text of DATA's ALTO, with coordinates on every word.
The library call inflates and parses, and extracts nothing. The limit is the rate of a reader that
spent no other time.
"""

import io
import sys
import time
import zipfile
from functools import partial
from pathlib import Path

import deflate
import indexed_bzip2
from lxml import etree

from genremap.sources.loader import read_content

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from factories.volumes import build_djvu, build_hocr

ROUND_COUNT = 3
FEED_BYTES = 1 << 16


def measure_cpu_seconds(function):
    durations = []
    for _ in range(ROUND_COUNT):
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return min(durations)


def parse_documents(members):
    for content, size in members:
        etree.fromstring(bytes(deflate.deflate_decompress(content, size)))


def parse_incrementally(create_parser, content):
    parser = create_parser()
    for start in range(0, len(content), FEED_BYTES):
        parser.feed(content[start : start + FEED_BYTES])
        for _, element in parser.read_events():
            element.clear()
    parser.close()


def decompress_bzip2(content):
    indexed_bzip2.open(io.BytesIO(content)).read()


def iter_cases(data):
    """Yield a format's name, a file's name and content, and the library call for that file."""
    html_parser = partial(etree.HTMLPullParser, tag="div", collect_ids=False)
    xml_parser = partial(etree.XMLPullParser, tag="OBJECT")
    word_attributes = "id='word_1' title='bbox 563 106 579 132; x_wconf 93'"
    for path in sorted(data.glob("alto/*.zip")):
        with zipfile.ZipFile(path) as archive:
            documents = [archive.read(name) for name in archive.namelist() if "ALTO/0" in name]
        members = [(deflate.deflate_compress(document), len(document)) for document in documents]
        content = path.read_bytes()
        yield "ALTO in zips", path.name, content, partial(parse_documents, members)
        pages = [page.decode() for page in read_content(path.name, content).pages]
        hocr = build_hocr(*pages).replace("'ocrx_word'", f"'ocrx_word' {word_attributes}").encode()
        yield "hOCR", "a.hocr", hocr, partial(parse_incrementally, html_parser, hocr)
        djvu = build_djvu(*pages).replace("<WORD>", '<WORD coords="563,132,579,106">').encode()
        yield "DjVu XML", "a.xml", djvu, partial(parse_incrementally, xml_parser, djvu)
    for path in sorted(data.glob("extracted-features/2.0/**/*.bz2")):
        content = path.read_bytes()
        yield "Extracted Features", path.name, content, partial(decompress_bzip2, content)


def main(data):
    totals = {}
    for format_name, file_name, content, call_library in iter_cases(data):
        volume = read_content(file_name, content)
        page_count = len(volume.pagination.sequence or volume.pages)
        read_seconds = measure_cpu_seconds(partial(read_content, file_name, content))
        row = page_count, read_seconds, measure_cpu_seconds(call_library)
        totals.setdefault(format_name, []).append(row)
    print("| Format | Pages | Pages a second | Limit | Share in the library |")
    print("|---|---:|---:|---:|---:|")
    for format_name, rows in totals.items():
        page_count, read_seconds, library_seconds = map(sum, zip(*rows, strict=True))
        rate, share = page_count / read_seconds, library_seconds / read_seconds
        print(
            f"| {format_name} | {page_count:,} | {rate:,.0f} | {rate / share:,.0f} | {share:.0%} |"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
