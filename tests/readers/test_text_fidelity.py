"""Readers neither drop, double, fuse nor reorder words.

In each property test, every `@` of randomly nested markup becomes the next of a series of distinct
words, and every `#` becomes more markup.
"""

import random
import re
from itertools import count

import pytest
from factories.books import build_epub, build_pdf, build_tei
from factories.volumes import get_read_error, read_volume, write_directory, write_file

from genremap.core.errors import InputError
from genremap.readers import pdf_worker
from genremap.sources.loader import Source, read_content, read_source

SEEDS = range(40)
TEI_MARKUP = [
    *(f"<{tag}>#</{tag}>" for tag in ("p", "div", "head", "ab", "stage", "figure", "closer")),
    *(f" <{tag}>#</{tag}> " for tag in ("hi", "quote", "name", "unknownElement", "supplied")),
    "<lg><l>@ @</l><l>#</l></lg>",
    "<sp><speaker>@</speaker><p>#</p></sp>",
    "<list><label>@</label><item>@</item><item>#</item></list>",
    "<table><row><cell>@</cell><cell>@</cell></row></table>",
    "<listBibl><bibl>@</bibl><bibl>@</bibl></listBibl>",
    "<titlePage><docAuthor>@</docAuthor><docDate>@</docDate></titlePage>",
    "<p><s>@</s><s>@</s></p>",
    "<p><w>@</w><hi><w>@</w></hi><w>@</w></p>",
    " @<cb/>@<lb/>@<pb/>@ ",
    " <app><rdg>@</rdg><rdg>variant</rdg></app> ",
    " <app><rdg>variant</rdg><lem>@</lem></app> ",
    " <app><rdgGrp><rdg>@</rdg></rdgGrp></app> ",
    " <choice><corr>variant</corr><sic>@</sic></choice> ",
    " <subst><del>deleted</del><add>@</add></subst> ",
    '<note place="inline">#</note>',
    "<figure><figDesc>description</figDesc><head>@</head></figure>",
    " <![CDATA[@]]> <!-- comment --> ",
]
HTML_MARKUP = [
    *(f"<{tag}>#</{tag}>" for tag in ("div", "section", "blockquote", "aside", "figure")),
    *(f"<{tag}>@ @</{tag}>" for tag in ("p", "h2", "pre", "address")),
    *(f" <{tag}>@</{tag}> " for tag in ("i", "span", "unknown-element", "noscript")),
    "<ul><li>@</li><li>#</li></ul>",
    "<dl><dt>@</dt><dd>@</dd></dl>",
    "<table><caption>@</caption><tr><th>@</th><td><p>@</p></td></tr></table>",
    "<details><summary>@</summary>@</details>",
    '<div class="stanza"><div>@<span class="lnum">10</span></div><div>@</div></div>',
    '<h2 class="pagebreak">@</h2><p class="pb">@ @</p>',
    '<div>@<hr class="pb"/>@<br/>@</div>',
    '<p>@<span class="pagenum">[Pg 12]</span> @[Pg 13] @</p>',
    '<p>@<a epub:type="noteref" href="n.xhtml">1</a> <a role="doc-noteref">@</a></p>',
    '<p>@<sup><a href="n.xhtml&num;n2">2</a></sup>@</p>',
    "<pre>@<br/>@<script>code</script><div>@</div>@</pre>",
    '<svg><desc>description</desc><text>@</text><text><tspan x="0">@</tspan><tspan x="0">@</tspan>'
    "</text></svg>",
    " <![CDATA[@]]> <!-- comment --><p hidden=''>hidden</p> ",
]
ALTO_LINE = '<TextLine><String CONTENT="@"/><SP/><String CONTENT="@"/></TextLine>'
PAGE_LINE = "<TextLine><TextEquiv><Unicode>@ @</Unicode></TextEquiv></TextLine>"
PAGE_WORD = "<Word><TextEquiv><Unicode>@</Unicode></TextEquiv></Word>"
HOCR_WORD = "<span class='ocrx_word'>@</span>"
# For each format: the file's name, its outline, the innermost markup, and the other markup.
FORMATS = {
    "TEI": ("a.xml", build_tei("#" * 15).decode(), " @ ", TEI_MARKUP),
    "HTML": ("a.html", f"<html><body>{'#' * 15}</body></html>", " @ ", HTML_MARKUP),
    "EPUB": ("a.epub", "#####\f#####\f#####", " @ ", HTML_MARKUP),
    "ALTO": (
        "a.xml",
        "<alto><Page><TopMargin>#</TopMargin><PrintSpace>##</PrintSpace>"
        "<BottomMargin>#</BottomMargin></Page><Page><PrintSpace>#</PrintSpace></Page></alto>",
        f"<TextBlock>{ALTO_LINE}</TextBlock>",
        ["<ComposedBlock>##</ComposedBlock>", "<Illustration/>#"],
    ),
    "hOCR": (
        "a.hocr",
        "<html><body><div class='ocr_page'>##</div><div class='ocr_page'>#</div></body></html>",
        f"<span class='ocr_line'>{HOCR_WORD}{HOCR_WORD}</span>",
        [
            "<div class='ocr_carea'>##</div>",
            "<span class='ocr_caption'>@ @</span>",
            "<table><tr><td>@</td><td>@</td></tr></table>",
            "<p><span class='ocrx_word'><ins>@</ins><del>variant</del></span><br/>@</p>",
        ],
    ),
    "DjVu XML": (
        "a.xml",
        "<DjVuXML><OBJECT><HIDDENTEXT>###</HIDDENTEXT></OBJECT></DjVuXML>",
        "<LINE><WORD>@</WORD><WORD><CHARACTER>@</CHARACTER></WORD></LINE>",
        ["<REGION>##</REGION>", "<PARAGRAPH>@ @</PARAGRAPH>", "<LINE>@</LINE>"],
    ),
    "PAGE XML": (
        "a.xml",
        "<PcGts><Page>###</Page></PcGts>",
        f"<TextRegion>{PAGE_LINE}<TextEquiv><Unicode>copy</Unicode></TextEquiv></TextRegion>",
        [
            "<TextRegion>##</TextRegion>",
            f"<TableRegion><TableCell>{PAGE_LINE}</TableCell>#</TableRegion>",
            f"<TextRegion><TextLine>{PAGE_WORD}{PAGE_WORD}</TextLine></TextRegion>",
            "<TextRegion><TextEquiv><Unicode>@\n@</Unicode></TextEquiv></TextRegion>",
        ],
    ),
}


def fill_words(text):
    """Return `text` with a distinct word for each `@`, and those words."""
    words, numbers = [f"word{number}x" for number in range(text.count("@"))], count()
    return re.sub("@", lambda _: words[next(numbers)], text), words


def read_text(name, content):
    volume = read_content(name, content.encode() if isinstance(content, str) else content)
    return b"\n".join(volume.pages).decode()


def draw_text(x, y, text, size=10):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET\n"


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_word_is_read_once_and_in_order(format_name):
    name, outline, leaf, choices = FORMATS[format_name]
    for seed in SEEDS:
        choose, markup = random.Random(seed).choice, outline
        for _ in range(4):
            markup = re.sub("#", lambda _, choose=choose: choose([*choices, "##", "##"]), markup)
        content, words = fill_words(markup.replace("#", leaf))
        content = build_epub(content.split("\f")) if format_name == "EPUB" else content
        assert read_text(name, content).split() == words, f"seed={seed}"


def test_tei_notes_are_read_once_after_their_paragraphs():
    for seed in SEEDS:
        pieces = ["<p>@</p>", "<p>@{} @</p>", "<pb/>", "<l>@{}</l>", "<head>@{}</head>"]
        body, words = fill_words("".join(random.Random(seed).choices(pieces, k=60)))
        notes = [f"note{index}" for index in range(body.count("{}"))]
        content = build_tei(body.format(*(f"<note>{note}</note>" for note in notes)))
        actual = read_text("a.xml", content).split()
        assert sorted(actual, key=lambda word: word.startswith("note")) == words + notes


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<w>do</w><w join='left'>n't</w><pc>,</pc><w>sir</w>", "don't, sir"),
        ("<hi>W</hi><hi>h</hi><supplied>e</supplied><anchor/>n<cb break='no'/> ce", "Whence"),
        ("<name>Ann</name>'s mill<ref target='#n1'>1</ref>", "Ann's mill 1"),
    ],
)
def test_tei_parts_of_a_word_stay_joined(markup, expected):
    assert read_text("a.xml", build_tei(f"<p>{markup}</p>")) == expected + "\n"


@pytest.mark.parametrize(("body", "expected"), [("<p>The text</p>", "The text\n"), ("", "A\nB\n")])
def test_tei_source_document_is_read_only_without_a_text(body, expected):
    source = b"<sourceDoc><surface><line>A</line><line>B</line></surface></sourceDoc><text>"
    assert read_text("a.xml", build_tei(body).replace(b"<text>", source)) == expected


def build_include(link):
    return f'<include xmlns="http://www.w3.org/2001/XInclude" href="{link}"/>'


def test_tei_includes_files_below_its_directory(tmp_path):
    write_file(tmp_path / "parts" / "two.inc", f"<div><p>Two</p>{build_include('3.inc')}</div>")
    write_file(tmp_path / "parts" / "3.inc", "<p>Three</p>")
    content = build_tei(f"<p>One</p>{build_include('parts/two.inc')}Four", build_include("absent"))
    assert read_volume(write_file(tmp_path / "a.xml", content)).pages[0].split() == [
        *(b"One", b"Two", b"Three", b"Four")
    ]
    with pytest.raises(InputError, match="xi:include"):
        read_text("a.xml", content)


@pytest.mark.parametrize("link", ["../outside.xml", "absent.xml", "a.xml"])
def test_other_includes_are_refused(tmp_path, link):
    write_file(tmp_path / "outside.xml", "<p>Outside</p>")
    path = write_file(tmp_path / "book" / "a.xml", build_tei(f"<p>One</p>{build_include(link)}"))
    assert f'<xi:include href="{link}">' in get_read_error(path)


def test_tei_corpus_is_read_only_if_it_is_one_book():
    book = build_tei("<p>Text</p>", "<titleStmt><author>Ann Lee</author></titleStmt>")
    assert read_content("a.xml", b"<teiCorpus>%s</teiCorpus>" % book).record.author == "Ann Lee"
    with pytest.raises(InputError, match="teiCorpus> holds several books"):
        read_content("a.xml", b"<teiCorpus>%s</teiCorpus>" % (book * 2))


def build_epub_with_spine(items, spine, members):
    package = f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>"
    return build_epub([], members={"OPS/book.opf": package, **members})


def test_epub_fallbacks_and_svg_pages_are_read_once():
    items = """<item id="j" href="d.json" media-type="application/json" fallback="x"/>
        <item id="x" href="x.xhtml" media-type="application/xhtml+xml"/>
        <item id="i" href="i.png" media-type="image/png"/>
        <item id="s" href="s.svg" media-type="image/svg+xml"/>"""
    members = {
        "OPS/d.json": '{"data": 1}',
        "OPS/x.xhtml": "<html><body><p>Fallback</p></body></html>",
        "OPS/s.svg": "<svg><title>Page</title><text>First line</text><text>Second</text></svg>",
    }
    spine = "".join(f'<itemref idref="{item_id}"/>' for item_id in "jisx")
    expected = "Fallback\n\nFirst line\nSecond\n"
    assert read_text("a.epub", build_epub_with_spine(items, spine, members)) == expected
    with pytest.raises(InputError, match="application/json, with no XHTML fallback"):
        read_text(
            "a.epub", build_epub_with_spine(items.replace('fallback="x"', ""), spine, members)
        )


def test_epub_imprint_and_copyright_pages_are_paratext():
    bodies = [
        '<section epub:type="imprint"><p>Made by volunteers.</p></section>',
        "<p>The story.</p>",
        '<section epub:type="copyright-page"><p>No rights are reserved.</p></section>',
    ]
    assert read_content("a.epub", build_epub(bodies)).known_genres == {0: "front", 2: "back"}


@pytest.mark.parametrize("encoding", ["iso-8859-2", "utf-8"])
def test_html_has_its_declared_encoding_unless_it_was_saved_as_utf8(encoding):
    content = '<html><head><meta charset="iso-8859-2"></head><p>Wałęsa met Dvořák.</p></html>'
    assert read_text("a.html", content.encode(encoding)) == "Wałęsa met Dvořák.\n"


def test_short_pages_share_the_encoding_of_their_volume(tmp_path):
    pages = ["Я\n", "Старый мельник вышел утром к реке и долго смотрел на воду.\n", "2\n"]
    files = {f"page{number}.txt": page.encode("cp1251") for number, page in enumerate(pages)}
    assert read_volume(write_directory(tmp_path, files)).pages == [*map(str.encode, pages)]


def test_doubled_carriage_returns_are_one_line_end():
    assert read_text("a.txt", "One\r\r\ntwo\r\r\n\r\r\nthree\r\r\n") == "One\ntwo\n\nthree\n"


def test_page_xml_drop_capital_is_joined():
    line = "<TextLine><TextEquiv><Unicode>{}</Unicode></TextEquiv></TextLine>"
    content = f"""<PcGts><Page><TextRegion type="drop-capital">{line.format("T")}</TextRegion>
        <TextRegion>{line.format("hursday came")}</TextRegion></Page></PcGts>"""
    assert read_text("a.xml", content) == "Thursday came\n"


def extract_pdf_pages(pages, **options):
    return pdf_worker.extract_text(build_pdf(pages, **options), 10_000, 1 << 30)["texts"]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize(
    "matrix", ["1 0 0 1 0 0", "0 1 -1 0 600 0", "-1 0 0 -1 600 600", "0 -1 1 0 0 600"]
)
def test_rotated_pdf_text_is_read_upright(matrix, rotation):
    lines = [["The", "old", "mill"], ["had", "no", "door"], ["and", "no", "roof"]]
    stream = "".join(
        draw_text(40 + 22 * column, 500 - 12 * row, word)
        for row, words in enumerate(lines)
        for column, word in enumerate(words)
    )
    expected = "".join(" ".join(words) + "\n" for words in lines)
    assert extract_pdf_pages([f"{matrix} cm {stream}".encode()], rotation=rotation) == [expected]


def test_pdf_columns_are_read_one_after_the_other():
    for seed in SEEDS:
        generator = random.Random(seed)
        column_count, row_count = generator.choice([2, 3]), generator.randrange(12, 30)
        text, words = fill_words("@ @ @ @\n" * column_count * row_count)
        lines, baseline_step = text.splitlines(), generator.choice([0, 1])
        cells = [(row, column) for row in range(row_count) for column in range(column_count)]
        if seed % 4 == 0:  # The file already has them in order.
            cells.sort(key=lambda cell: cell[1])
        stream = draw_text(20, 1000, "12", 7) + draw_text(250, 1000, "HEADER", 7)
        for row, column in cells:
            y = 970 - 9 * row - baseline_step * column
            stream += draw_text(20 + 190 * column, y, lines[column * row_count + row], 7)
        actual = extract_pdf_pages([stream.encode()])[0].split()
        assert actual == ["12", "HEADER", *words], f"seed={seed}"


def test_pdf_table_of_contents_keeps_its_rows():
    rows = [(f"Chapter {number} of the book", str(10 * number)) for number in range(1, 12)]
    stream = "".join(
        draw_text(40, 900 - 12 * index, title) + draw_text(300, 900 - 12 * index, number)
        for index, (title, number) in enumerate(rows)
    )
    assert extract_pdf_pages([stream.encode()])[0].splitlines() == [*map(" ".join, rows)]


def test_pdf_drop_capital_is_joined():
    stream = draw_text(40, 562, "T", 48) + draw_text(72, 590, "hursday came")
    assert extract_pdf_pages([stream.encode()]) == ["Thursday came\n"]


def test_small_pdf_is_opened_once_however_many_pages_it_has(monkeypatch):
    import pypdfium2

    sources, open_document = [], pypdfium2.PdfDocument
    monkeypatch.setattr(
        pypdfium2, "PdfDocument", lambda data: sources.append(data) or open_document(data)
    )
    assert len(extract_pdf_pages(["A line"] * 200)) == 200
    assert len(sources) == 1


def test_pdf_pages_without_a_text_layer_are_reported(tmp_path):
    path = write_file(tmp_path / "a.pdf", build_pdf(["One", "", "", "Two", *[""] * 16]))
    skipped = []
    assert len(read_source(Source(path, "a"), skipped.append).pages) == 20
    assert [item.path for item in skipped] == [path / "pages 5-20"]
    assert "16 pages in a row have no text layer" in skipped[0].reason
