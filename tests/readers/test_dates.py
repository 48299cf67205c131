"""A book's date is that of its printing, and the record says where it was found."""

import json

import pytest
from factories.books import GUTENBERG_HEADER, build_chapters, build_epub, build_pdf, build_tei
from factories.paths import STORED_DIRECTORY
from factories.volumes import write_file

import genremap
from genremap.sources.loader import read_content

STORY = build_chapters(1)
DIGITAL_SOURCE = '<bibl type="digitalSource"><title>An archive</title><date>2004</date>{}</bibl>'
MODERN_EDITION = '<bibl type="originalSource"><date>1983</date></bibl>'


def read_date(name, content):
    record = read_content(name, content.encode() if isinstance(content, str) else content).record
    return record.inferred_date, record.date_source


@pytest.mark.parametrize(
    ("source", "year"),
    [
        (DIGITAL_SOURCE.format(""), None),
        (DIGITAL_SOURCE.format("<bibl><date>1779</date></bibl>"), 1779),
        (DIGITAL_SOURCE.format("") + '<bibl type="firstEdition"><date>1860</date></bibl>', 1860),
        ('<bibl><date>1918</date></bibl><bibl type="firstEdition"><date>1848</date></bibl>', 1848),
        ('<bibl><ref target="http://example.org/1"/><date when="2003-12-02"/></bibl>', None),
        ("<bibl><author>Lee, <date>1801</date></author><date>1850</date></bibl>", 1850),
        ("<bibl><publisher>Lee</publisher><date>1983</date></bibl>", 1983),
        (MODERN_EDITION + '<listEvent><event type="written" when="1465"/></listEvent>', None),
        (
            MODERN_EDITION
            + '<event type="premiere" when="1525"/><event type="print" when="1537"/>',
            1537,
        ),
        ('<bibl><date type="written" when="1771"/><date type="print" when="1774"/></bibl>', 1774),
    ],
)
def test_tei_source_description(source, year):
    header = f"""<publicationStmt><date>2019</date></publicationStmt>
        <sourceDesc>{source}</sourceDesc><creation><date>2001</date></creation>"""
    assert read_date("a.xml", build_tei("<p>A</p>", header)) == (year, "tei header" if year else "")


def test_tei_print_event_in_standoff():
    events = b'<standOff><listEvent><event type="print" when="1913"/></listEvent></standOff><text>'
    assert read_date("a.xml", build_tei("<p>A</p>").replace(b"<text>", events))[0] == 1913


@pytest.mark.parametrize(("imprint", "year"), [("Printed for J. Lee. MDCCLII.", 1752), ("", None)])
def test_title_page_of_a_part_does_not_date_the_book(imprint, year):
    title_page = '<div type="title page"><p>{}</p><p>LONDON: {}</p></div>'
    body = "<p>Text</p>" + title_page.format("AN ESSAY", "First printed MDCCXXI.")
    assert read_date("a.xml", build_tei(body, front=title_page.format("POEMS", imprint)))[0] == year


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("LONDON\n\nMACMILLAN AND CO.\n\n1883", (1883, "title page")),
        ("HENRY LEE, PUBLISHER,\n1742 Market St.\n\n1860.", (1860, "title page")),
        ("LEE AND SONS\n\n1912\n\nCopyright, 1910", (1912, "title page")),
        ("COPYRIGHT, 1912, BY ANN LEE\n\nCopyright renewed 1940", (1912, "copyright notice")),
        ("LONDON 1896", (1896, "title page")),
        ("PRINTED FOR THE AUTHOR\n1742 Market St.", (None, "")),
        ("Sold at No. 1742", (None, "")),
        ("[Illustration: The Old Mill, 1754]", (None, "")),
        ("A Tale of 1688", (None, "")),
        ("Bentinck Street, July 3rd, 1781.", (None, "")),
        ("TO\n\nMY MOTHER\n\n1906", (None, "")),
        ("Transcribed from a printed copy in 1965", (None, "")),
    ],
)
def test_gutenberg_title_page(lines, expected):
    assert read_date("a.txt", f"{GUTENBERG_HEADER}THE MILL\n\n{lines}\n\n\n{STORY}") == expected


@pytest.mark.parametrize(
    ("date", "imprint", "expected"),
    [
        ("<dc:date>2014-05-25T00:00:00Z</dc:date>", "", (None, "")),
        ("<dc:date>2014-05-25</dc:date>", "LONDON: John Murray, 1815.", (1815, "title page")),
        ("<dc:date>1816</dc:date>", "", (1816, "epub metadata")),
        ('<dc:date event="original-publication">1984</dc:date>', "", (1984, "epub metadata")),
    ],
)
def test_epub_release_date_is_not_used(date, imprint, expected):
    body = f'<section epub:type="titlepage"><h1>EMMA</h1><p>{imprint}</p></section><p>{STORY}</p>'
    assert read_date("a.epub", build_epub([body], date)) == expected


@pytest.mark.parametrize(("date", "year"), [("1850", 1850), ("2021-03-01", None)])
def test_html_date(date, year):
    content = f'<html><head><meta name="dc.date" content="{date}"></head><p>{STORY}</p></html>'
    assert read_date("a.html", content)[0] == year


def test_pdf_address_is_not_a_date():
    pages = ["The Mill\nPrinted at 1742 Market Street\n", "Copyright 1899\n", "Text\n"]
    assert read_date("a.pdf", build_pdf(pages, "/Title (The Mill)")) == (1899, "copyright notice")


def test_map_records_the_origin_of_its_date(tmp_path, run):
    book = write_file(tmp_path / "a.txt", f"{GUTENBERG_HEADER}THE MILL\n\nLONDON: 1871\n\n{STORY}")
    run("classify", book, "-o", tmp_path / "maps", "--jobs", 1)
    path = tmp_path / "maps" / "a.json"
    assert json.loads(path.read_bytes())["genremap"]["catalogue"]["date_source"] == "title page"
    assert genremap.read_map(path).record.date_source == "title page"
    record = genremap.classify(book, metadata={"date": 1870}).record
    assert (record.inferred_date, record.date_source) == (1870, "catalogue")
    old_map = genremap.read_map(STORED_DIRECTORY / "format_1" / "sample.miscellany.json")
    assert old_map.record.date_source == "unknown"
