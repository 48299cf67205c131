"""Speed and accuracy of the readers of TEI, EPUB, HTML, PDF and plain text.

    python benchmarks/formats.py speed DATA
    python benchmarks/formats.py pdf DATA

DATA is the directory of real books described in docs/accuracy.md. `speed` reports pages a CPU
second for each format. `pdf` prints HathiTrust zips to PDF and compares the genres of their
pages. Both need Chromium on the PATH, to print.
"""

import html
import os
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import genremap
from genremap.sources.loader import find_sources, read_source

ROUND_COUNT = 5
PDF_BOOK_COUNT = 4
PRINT_STYLE = "@page { size: 14in 90in } pre { font: 9pt 'DejaVu Serif'; break-after: page }"


def read_pages(path: Path) -> list[bytes]:
    """Return the pages of the volume at `path`."""
    (source,) = find_sources([path])
    return read_source(source).pages


def print_to_pdf(zip_path: Path, output_directory: Path) -> Path:
    """Print each page of a HathiTrust zip on a page of a PDF, and return the PDF's path."""
    texts = [html.escape(page.decode(errors="replace")) for page in read_pages(zip_path)]
    body = "".join(f"<pre>&nbsp;\n{text}</pre>" for text in texts)
    html_path, pdf_path = output_directory / "print.html", output_directory / "printed.pdf"
    html_path.write_text(f'<meta charset="utf-8"><style>{PRINT_STYLE}</style>{body}', "utf-8")
    options = ["--headless", "--no-sandbox", "--no-pdf-header-footer", "--no-first-run"]
    options += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options += [f"--user-data-dir={output_directory / 'profile'}", f"--print-to-pdf={pdf_path}"]
    chromium = shutil.which("chromium") or sys.exit("chromium is not on the PATH")
    subprocess.run([chromium, *options, html_path.as_uri()], check=True, capture_output=True)
    return pdf_path


def list_zips(data: Path) -> list[Path]:
    """Return PDF_BOOK_COUNT zips, evenly spaced in the order of their names."""
    paths = sorted((data / "hathi-zips").glob("*.zip"))
    return paths[1 :: len(paths) // PDF_BOOK_COUNT][:PDF_BOOK_COUNT]


def measure_cpu_seconds(function: Callable[[Path], object], paths: list[Path]) -> float:
    """Return the median CPU time, child processes included, of `function` on all `paths`."""
    durations = []
    for _ in range(ROUND_COUNT):
        start = sum(os.times()[:4])
        for path in paths:
            function(path)
        durations.append(sum(os.times()[:4]) - start)
    return median(durations)


def extract_html(epub_path: Path, output_directory: Path) -> Path:
    """Write the content documents of an EPUB as one HTML file, and return its path."""
    html_path = output_directory / f"{epub_path.stem}.html"
    with zipfile.ZipFile(epub_path) as archive:
        names = [name for name in archive.namelist() if name.endswith("html")]
        html_path.write_bytes(b"".join(map(archive.read, names)))
    return html_path


def report_speed(data: Path, scratch_directory: Path) -> None:
    """Print pages a CPU second for reading each format, and for reading and classifying it."""
    samples = data / "format-samples"
    epubs = sorted(samples.glob("*.epub"))
    paths_by_format = {
        "Zip of pages": list_zips(data),
        "Text": sorted(samples.glob("*.txt")) * 4,
        "TEI": sorted(samples.glob("*.xml")) * 4,
        "EPUB": epubs * 4,
        "HTML": [extract_html(path, scratch_directory) for path in epubs] * 4,
        "PDF": [print_to_pdf(list_zips(data)[0], scratch_directory)],
    }
    print("| Format | Pages | Reading | Reading and classifying |\n|---|---:|---:|---:|")
    for name, paths in paths_by_format.items():
        page_count = sum(len(genremap.classify(path)) for path in paths)
        reading, classifying = (
            page_count / measure_cpu_seconds(function, paths)
            for function in (read_pages, genremap.classify)
        )
        print(f"| {name} | {page_count:,} | {reading:,.0f} | {classifying:,.0f} |")


def report_pdf_agreement(data: Path, scratch_directory: Path) -> None:
    """Print the number of pages that get the same genre from a zip and from its PDF."""
    for path in list_zips(data):
        expected = genremap.classify(path).to_frame()["genre"]
        actual = genremap.classify(print_to_pdf(path, scratch_directory)).to_frame()["genre"]
        print(f"{path.stem}: {(expected == actual).sum()} of {len(expected)} pages agree")


if __name__ == "__main__":
    reports = {"speed": report_speed, "pdf": report_pdf_agreement}
    if len(sys.argv) != 3 or sys.argv[1] not in reports:
        sys.exit(__doc__)
    with TemporaryDirectory() as directory:
        reports[sys.argv[1]](Path(sys.argv[2]), Path(directory))
