"""The pages that each input format yields.

Stored maps and labels refer to pages by index and fingerprint. A change that fails these tests
invalidates them, so the expected values must never be regenerated.
"""

import hashlib
import json
import random
import textwrap

import pytest
from factories.books import GUTENBERG_FOOTER, GUTENBERG_HEADER, build_epub, build_pdf, build_tei
from factories.volumes import (
    build_alto,
    build_djvu,
    build_extracted_features,
    build_hocr,
    build_mets,
    build_page_xml,
    number_pages,
    read_volume,
    write_directory,
    write_file,
    write_tar,
    write_zip,
)

from genremap.core.volume import Volume

VOCABULARY = "a I of to the and mill river walked evening daughter afterwards remembrance café"


def generate_sentence(seed, word_count):
    # Only Random.random() is guaranteed to give the same sequence in every Python version.
    generator, vocabulary = random.Random(seed), VOCABULARY.split()
    words = [vocabulary[int(generator.random() * len(vocabulary))] for _ in range(word_count)]
    return " ".join(words).capitalize() + "."


def generate_paragraph(seed):
    return " ".join(
        generate_sentence(10 * seed + index, 5 + (seed + 7 * index) % 23)
        for index in range(1 + seed % 7)
    )


def generate_chapters(line_width=70):
    """Return text with headings, and with paragraphs that are wrapped at `line_width`."""
    blocks = []
    for index, paragraph in enumerate(PARAGRAPHS):
        if index % 40 == 0:
            blocks.append(f"CHAPTER {index // 40 + 1}")
        blocks.append(textwrap.fill(paragraph, line_width))
    return "\n\n".join(blocks) + "\n"


def wrap_in_elements(tag, texts):
    return "".join(f"<{tag}>{text}</{tag}>" for text in texts)


def build_tei_body(page_break=""):
    """Return prose with notes, verse and drama. `page_break` is formatted with a page number."""
    prose = "".join(
        (page_break.format(index // 4 + 1) if index % 4 == 0 and not 40 < index < 100 else "")
        + f"<p>{paragraph}"
        + (f'<note place="foot">{generate_paragraph(index + 500)}</note>' * (index % 5 == 0))
        + "</p>"
        for index, paragraph in enumerate(PARAGRAPHS)
    )
    verse = wrap_in_elements("lg", [wrap_in_elements("l", stanza) for stanza in STANZAS])
    drama = "".join(
        f"<sp><speaker>Ann.</speaker><p>{speech}</p></sp><stage>Exit.</stage>"
        for speech in PARAGRAPHS[:15]
    )
    return (
        f'<div type="chapter"><head>The Mill</head>{prose}</div>'
        f'<div type="poem"><head>An Ode</head>{verse}</div>'
        f'<div type="act"><head>Act I</head>{drama}</div>'
    )


def build_html_chapters():
    chapters = [
        f"<h2>Chapter {start // 40 + 1}</h2>{wrap_in_elements('p', PARAGRAPHS[start : start + 40])}"
        for start in range(0, len(PARAGRAPHS), 40)
    ]
    verse = "".join(f'<div class="stanza">{"<br/>".join(stanza)}</div>' for stanza in STANZAS)
    return [*chapters, f'<h2>An Ode</h2><div class="poem">{verse}</div>']


def build_html(body):
    return f'<!DOCTYPE html><html><head><meta charset="utf-8"></head><body>{body}</body></html>'


def join_pages(template):
    """Return PAGES as one text. `template` is formatted with each page's number and text."""
    return "".join(template.format(number, page) for number, page in enumerate(PAGES, 1))


PARAGRAPHS = [generate_paragraph(seed) for seed in range(160)]
STANZAS = [
    [generate_sentence(4 * stanza + line, 4 + line) for line in range(4)] for stanza in range(30)
]
STANZAS.append([generate_sentence(seed, 60) for seed in range(20)])  # lines that turn over
PAGES = ["THE MILL\n", "", *(textwrap.fill(text, 60) + "\n" for text in PARAGRAPHS[3:13])]
OVERSIZED_PAGES = [*PAGES, generate_chapters()[:12_000] + "\n", generate_chapters(), *PAGES]
GUTENBERG_HTML = f"<pre>{GUTENBERG_HEADER}</pre>", f"<pre>{GUTENBERG_FOOTER}</pre>"
METS = build_mets("book", ["i", "ii", "1", "2"], ["2.txt", "4.txt", "1.txt", "3.txt"])

# For each case: the function that writes the input, its file name, and its content.
INPUTS = {
    "tei": (write_file, "book.xml", build_tei(build_tei_body(), front="<p>The Mill</p>")),
    "tei_page_breaks": (write_file, "book.xml", build_tei(build_tei_body('<pb n="{}"/>'))),
    "epub": (write_file, "book.epub", build_epub(build_html_chapters())),
    "epub_gutenberg": (
        write_file,
        "book.epub",
        build_epub([GUTENBERG_HTML[0], *build_html_chapters(), GUTENBERG_HTML[1]]),
    ),
    "html": (write_file, "book.html", build_html("".join(build_html_chapters()))),
    "pdf": (write_file, "book.pdf", build_pdf(PAGES)),
    "text_unpaged": (write_file, "book.txt", generate_chapters()),
    "text_unwrapped": (write_file, "book.txt", generate_chapters(10_000)),
    "text_one_paragraph": (write_file, "book.txt", textwrap.fill(" ".join(PARAGRAPHS), 70)),
    "text_verse": (write_file, "book.txt", "\n\n".join(map("\n".join, STANZAS[:-1] * 4))),
    # With no paragraph or sentence to start a page, the cuts depend on the exact page size.
    "text_word_list": (write_file, "book.txt", VOCABULARY.replace(" ", "\n") * 30),
    "text_crlf": (write_file, "book.txt", generate_chapters().replace("\n", "\r\n")),
    "text_cp1252": (write_file, "book.txt", generate_chapters().encode("cp1252")),
    "text_utf16": (write_file, "book.txt", generate_chapters().encode("utf-16")),
    "text_gutenberg": (
        write_file,
        "book.txt",
        GUTENBERG_HEADER + generate_chapters() + GUTENBERG_FOOTER,
    ),
    "text_form_feeds": (write_file, "book.txt", join_pages("{1}\f")),
    "text_pb_markers": (write_file, "book.txt", join_pages("{1}<pb>\n")),
    "text_hathi_markers": (write_file, "book.txt", join_pages("## p. {0} (#{0}) ###\n\n{1}\f\n\n")),
    "text_oversized_pages": (write_file, "book.txt", "\f".join(OVERSIZED_PAGES)),
    "zip": (write_zip, "book.zip", number_pages(PAGES)),
    "zip_oversized_pages": (write_zip, "book.zip", number_pages(OVERSIZED_PAGES)),
    "zip_hathi_oversized_pages": (write_zip, "mdp.39015011.zip", number_pages(OVERSIZED_PAGES)),
    "tar": (write_tar, "book.tar.gz", number_pages(PAGES)),
    "directory": (write_directory, "book", number_pages(PAGES, "{}.txt")),
    "directory_mets": (
        write_directory,
        "book",
        number_pages(PAGES[:4], "{}.txt") | {"mets.xml": METS},
    ),
    "alto": (write_file, "book.xml", build_alto(*PAGES)),
    "alto_zip": (write_zip, "book.zip", number_pages([*map(build_alto, PAGES)], "ALTO/{}.xml")),
    "hocr": (write_file, "book.hocr", build_hocr(*PAGES)),
    "djvu": (write_file, "book_djvu.xml", build_djvu(*PAGES)),
    "page_xml": (write_directory, "book", number_pages([*map(build_page_xml, PAGES)], "{}.xml")),
    "features_1.5": (write_file, "mdp.1.json", json.dumps(build_extracted_features(PAGES, "1.5"))),
    "features_2.0": (write_file, "mdp.1.json", json.dumps(build_extracted_features(PAGES, "2.0"))),
}

# For each case: the page count, the fingerprint, and the result of `compute_pagination_digest`.
EXPECTED = {
    "tei": (52, "2b6407b00442ec61ccfd3e83bfb43e7b", "7975bdc51b6e0c92"),
    "tei_page_breaks": (51, "49b8130861b23b6d351821050bd61400", "26e6e5e9d6071eb9"),
    "epub": (43, "50aa80c0219ff27783183b5d0651f87d", "7c89b3ba4d727747"),
    "epub_gutenberg": (50, "ffe90bebaef8e442fd3b8480ad22276e", "388cc03b823f5021"),
    "html": (43, "50aa80c0219ff27783183b5d0651f87d", "7c89b3ba4d727747"),
    "pdf": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "2f29d6c78f5a3732"),
    "text_unpaged": (34, "00602ed2007cdf7c30ae8980064d2fbc", "b65181619cf033e3"),
    "text_unwrapped": (35, "a318d14575acd8b612c48b19b3080e80", "2d242fb1efeb17df"),
    "text_one_paragraph": (32, "833de339f6724c6ed2b46cb1760dd1f3", "ff79c92cbb79b3a5"),
    "text_verse": (12, "1ef2cb06b83228312c0b1174edc49cd5", "ee959911e8d1e269"),
    "text_word_list": (10, "49faf3f6fb64ca4c934a3d6a6205ef9e", "9c89f2e72c6aef1d"),
    "text_crlf": (34, "00602ed2007cdf7c30ae8980064d2fbc", "b65181619cf033e3"),
    "text_cp1252": (34, "00602ed2007cdf7c30ae8980064d2fbc", "b65181619cf033e3"),
    "text_utf16": (34, "00602ed2007cdf7c30ae8980064d2fbc", "b65181619cf033e3"),
    "text_gutenberg": (38, "b9580a4b8eae994dfa463d2cffd6c6c2", "da2ba5fce6b9c7dc"),
    "text_form_feeds": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "2f29d6c78f5a3732"),
    "text_pb_markers": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "2f29d6c78f5a3732"),
    "text_hathi_markers": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "f026186f5f337380"),
    "text_oversized_pages": (65, "d1bf59f5e2044d7961ac6e7aaa1ff6c6", "60851d827777e3b5"),
    "zip": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "2f29d6c78f5a3732"),
    "zip_oversized_pages": (65, "d1bf59f5e2044d7961ac6e7aaa1ff6c6", "60851d827777e3b5"),
    "zip_hathi_oversized_pages": (59, "c5f8fee2792e40ac004c4605ce290de9", "0a2edec8ac984d4d"),
    "tar": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "2f29d6c78f5a3732"),
    "directory": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "2f29d6c78f5a3732"),
    "directory_mets": (4, "8f1fb85b8aff283bb1af797d3d594db1", "49251afa9675e00a"),
    "alto": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "2f29d6c78f5a3732"),
    "alto_zip": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "2f29d6c78f5a3732"),
    "hocr": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "2f29d6c78f5a3732"),
    "djvu": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "e2e3e7e47aa6445c"),
    "page_xml": (12, "2d98e9e6b5cbff8e9b33a070cfbefc12", "2f29d6c78f5a3732"),
    "features_1.5": (12, "453f41520570202146f9615d101fa972", "2475d267382cab99"),
    "features_2.0": (12, "453f41520570202146f9615d101fa972", "2475d267382cab99"),
}


def compute_pagination_digest(volume):
    """Return a digest of the pages as read, their numbers, their source lines and known genres."""
    pagination = volume.pagination
    values = [
        pagination.sequence,
        pagination.printed,
        pagination.line_ranges,
        pagination.is_synthetic,
    ]
    if isinstance(volume, Volume):
        values += [[page.decode() for page in volume.pages], volume.known_genres]
    else:
        values.append(volume.pages)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


@pytest.mark.parametrize("case", INPUTS)
def test_pages_are_unchanged(tmp_path, case):
    write_input, name, content = INPUTS[case]
    volume = read_volume(write_input(tmp_path / name, content))
    actual = len(volume.pages), volume.fingerprint, compute_pagination_digest(volume)
    assert actual == EXPECTED[case]
