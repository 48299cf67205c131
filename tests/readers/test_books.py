"""TEI, EPUB, HTML and PDF."""

import gzip

import pytest
from factories.books import (
    GUTENBERG_FOOTER,
    GUTENBERG_HEADER,
    build_chapters,
    build_epub,
    build_html_paragraphs,
    build_pdf,
    build_tei,
)
from factories.volumes import read_volume, write_file

from genremap.core.document import BlockType, DivisionKind, Part
from genremap.core.errors import InputError
from genremap.core.volume import Record
from genremap.io import xml
from genremap.layout.text_structure import parse_text
from genremap.readers import pdf
from genremap.readers.epub import read_epub
from genremap.readers.html_book import find_skip_reason, is_html, parse_html, read_html
from genremap.readers.input_format import InputFile
from genremap.readers.tei import is_tei, parse_tei, read_tei

READERS = {"xml": read_tei, "epub": read_epub, "html": read_html, "pdf": pdf.read_pdf}
STORY = build_chapters()
TCP_BOOK = """<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE ETS SYSTEM "absent.dtd">
<ETS><TEMPHEAD><REVDESCR>Proofed in 2008</REVDESCR></TEMPHEAD><EEBO><IDG><STC>T1</STC></IDG>
<TEXT><FRONT><DIV1 TYPE="title page"><PB REF="1"/><P>THE SIEGE OF 1688. By ANN LEE.</P>
<P>LONDON: M,DCC,XLIX.</P></DIV1></FRONT>
<BODY><DIV1><PB N="1" REF="2"/><P>It was natu∣rally t<GAP DESC="illegible" EXTENT="2 letters"/>e,
<GAP DESC="illegible" EXTENT="1 word"/> to con∣<PB N="2" REF="3"/>tinue▪</P>
<GAP DESC="duplicate" EXTENT="1 page"/></DIV1></BODY></TEXT></EEBO></ETS>"""


def read_book(suffix, content):
    content = content.encode() if isinstance(content, str) else content
    return READERS[suffix](InputFile.from_bytes(f"book.{suffix}", content), "book")


def read_pages(suffix, content):
    return [page.decode() for page in read_book(suffix, content).pages]


def list_blocks(document):
    return [(block.type.name, block.text) for block in document.blocks]


def test_tcp_marks_and_title_page():
    volume = read_book("xml", TCP_BOOK)
    assert volume.pages[1:] == ["It was naturally t••e, […] to con-\n".encode(), b"tinue.\n"]
    assert volume.pagination.printed == ["", "1", "2"]
    assert not volume.pagination.is_synthetic
    assert volume.record == Record("THE SIEGE OF 1688", "ANN LEE", 1749)


def test_tei_header_gives_the_source_date():
    header = """<fileDesc><titleStmt><title>Poems: Electronic Edition.</title>
        <author><persName>Lee, Ann</persName><idno>Q1</idno></author></titleStmt>
        <publicationStmt><date>2001</date></publicationStmt>
        <sourceDesc><bibl><date when="1860-05"/></bibl></sourceDesc></fileDesc>"""
    assert read_book("xml", build_tei("<p>A</p>", header)).record == Record(
        "Poems", "Lee, Ann", 1860
    )


def test_tei_notes_are_at_the_foot_of_their_page():
    body = """<pb n="1"/><p>One<note n="*"><p>First <pb n="2"/>note</p></note> two</p>
        <p>three <pb n="2"/>four<note n="2"><l>Verse</l></note></p>
        <pb n="3"/><pb n="4"/><p>End</p>"""
    expected = ["One* two\n\nthree\n\n* First note\n", "four\n\n2 Verse\n", "", "End\n"]
    assert read_pages("xml", build_tei(body)) == expected


def test_tei_lines_and_inline_elements():
    body = """<head>An <hi>O</hi>de</head><lg><l>First
        line</l><l>Sec<lb break="no"/>ond <choice><corr>line</corr><sic>lime</sic></choice></l></lg>
        <p>Sir,<lb/>fare<g ref="char:EOLhyphen"/>well<figure><figDesc>A cut</figDesc></figure></p>
        <table><row><cell>a</cell><cell>1</cell></row><row><cell>b</cell></row></table>"""
    expected = "An Ode\n\nFirst line\nSecond lime\n\nSir,\nfarewell\n\na 1\nb\n"
    assert read_pages("xml", build_tei(body)) == [expected]


def test_tei_block_types_and_divisions():
    body = """<div type="act"><stage>Enter Ann</stage><sp><speaker>Ann.</speaker><l>A line</l></sp>
        <sp><p>Prose <stage>(aside)</stage></p></sp></div>
        <div><floatingText><front><p>Quoted</p></front></floatingText><l>A poem</l></div>"""
    document = parse_tei(
        build_tei(body, front='<div type="table of contents"><list><item>I</item></list></div>')
    )
    assert [(block.type, *block.division) for block in document.blocks] == [
        (BlockType.OTHER, Part.FRONT, DivisionKind.CONTENTS),
        (BlockType.STAGE_DIRECTION, Part.BODY, DivisionKind.PLAY),
        (BlockType.SPEAKER, Part.BODY, DivisionKind.PLAY),
        (BlockType.VERSE_SPEECH, Part.BODY, DivisionKind.PLAY),
        (BlockType.PROSE_SPEECH, Part.BODY, DivisionKind.PLAY),
        (BlockType.PROSE, Part.BODY, DivisionKind.TEXT),
        (BlockType.VERSE, Part.BODY, DivisionKind.TEXT),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "iso-8859-1", "utf-16"])
def test_tei_p4_with_an_external_dtd(encoding):
    text = f"""<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>
        <!DOCTYPE TEI.2 SYSTEM "absent.dtd" [<!-- it's [unused] -->
        <!ENTITY cover SYSTEM "a.jpg" NDATA jpeg>]>
        <TEI.2><text><body><p>Thérèse&mdash;&yogh;&amp;c.</p></body></text></TEI.2>"""
    assert read_pages("xml", text.encode(encoding)) == ["Thérèse—[yogh]&c.\n"]


def test_dtd_and_external_entities_are_not_loaded(tmp_path):
    (tmp_path / "local.dtd").write_text('<!ENTITY word "loaded">')
    prolog = f'<!DOCTYPE TEI SYSTEM "{tmp_path / "local.dtd"}">'
    assert read_pages("xml", build_tei("<p>&word;</p>", prolog=prolog)) == ["[word]\n"]
    for value in ('"text"', f'SYSTEM "{tmp_path / "local.dtd"}"'):
        with pytest.raises(InputError, match="does not expand entities"):
            read_book(
                "xml", build_tei("<p>&word;</p>", prolog=f"<!DOCTYPE TEI [<!ENTITY word {value}>]>")
            )


def test_formats_are_detected_by_their_root_element():
    assert is_tei(TCP_BOOK.encode()) and is_tei(b"<!-- <a> --><tei:TEI xmlns:tei='x'>")
    assert not is_tei(b"<mets><TEI/></mets>")
    assert is_html(b"<!DOCTYPE html><HTML>") and not is_html(b"<alto>")
    assert find_skip_reason(b"<html>" + b"<a href='b'>A link to a book</a>" * 200)
    assert find_skip_reason(build_html_paragraphs(STORY).encode()) is None


@pytest.mark.parametrize("suffix", ["xml", "epub", "html"])
def test_unpaged_markup_is_cut_at_headings_and_paragraphs(suffix):
    body = build_html_paragraphs(STORY)
    for number in range(1, 5):
        tag = "head" if suffix == "xml" else "h2"
        body = body.replace(f"<p>\nCHAPTER {number}</p>", f"<{tag}>CHAPTER {number}</{tag}>")
    volume = read_book(
        suffix, {"xml": build_tei(body), "epub": build_epub([body]), "html": body}[suffix]
    )
    first_words = [page.split()[0] for page in volume.pages]
    assert set(first_words) == {b"CHAPTER", b"Paragraph"}
    assert first_words.count(b"CHAPTER") == 4
    assert b"".join(volume.pages).decode().split() == STORY.split()
    assert max(map(len, b"".join(volume.pages).splitlines())) <= 65
    assert volume.pagination.is_synthetic


def test_long_run_of_notes_is_not_one_page():
    notes = "".join(f'<div class="footnote"><p>{"A note. " * 50}</p></div>' for _ in range(60))
    assert max(map(len, read_pages("html", "<p>Text</p>" + notes))) < 3000


def test_epub_follows_its_spine_and_metadata():
    metadata = (
        "<dc:title>Poems</dc:title><dc:creator>Ann Lee</dc:creator><dc:date>1925-01</dc:date>"
    )
    volume = read_book("epub", build_epub(["<p>Oné</p>", "<p>Two<script/> too</p>"], metadata))
    assert volume.pages == ["Oné\n\nTwo too\n".encode()]
    assert volume.record == Record("Poems", "Ann Lee", 1925)


@pytest.mark.parametrize(
    ("item", "page_list"),
    [
        (
            'properties="nav"',
            '<html><nav epub:type="toc"><a href="text/part%200.xhtml#c">I</a></nav>'
            '<nav epub:type="page-list"><a href="text/part%200.xhtml#b">iv</a>'
            '<a href="text/part%201.xhtml">v</a></nav></html>',
        ),
        (
            'media-type="application/x-dtbncx+xml"',
            "<ncx><pageList><pageTarget><navLabel><text>iv</text></navLabel>"
            '<content src="text/part%200.xhtml#b"/></pageTarget><pageTarget><navLabel>'
            '<text>v</text></navLabel><content src="text/part%201.xhtml"/></pageTarget>'
            "</pageList></ncx>",
        ),
    ],
    ids=["EPUB 3", "EPUB 2"],
)
def test_epub_page_list(item, page_list):
    bodies = ['<p>One <i id="b">two</i> <a id="c"/>three</p>', "<p>Four</p>"]
    items = f'<item id="list" href="list.xml" {item}/>'
    volume = read_book("epub", build_epub(bodies, items=items, members={"OPS/list.xml": page_list}))
    assert volume.pages == [b"One\n", b"two three\n", b"Four\n"]
    assert volume.pagination.printed == ["", "iv", "v"]


@pytest.mark.parametrize(
    "marker",
    [
        '<span epub:type="pagebreak" title="7"/>',
        '<span role="doc-pagebreak" aria-label="7"></span>',
        '<span class="pagenum"><a id="Page_7"></a>[Pg 7]</span>',
        '<a id="Page_7"></a><span class="c4">[Pg 7]</span>',
        '<a name="page007"></a><span class="pagenum">{7}</span>',
        '<a id="x" class="x-ebookmaker-pageno" title="[p. 7]"></a>',
    ],
)
def test_html_page_anchors(marker):
    volume = read_book("html", f"<p>One {marker}two</p>")
    assert (volume.pages, volume.pagination.printed) == ([b"One\n", b"two\n"], ["", "7"])


def test_links_to_pages_are_not_page_breaks():
    link = '<span class="pagenum"><a href="#page8">8</a></span>'
    contents = f"<table><tr><td><p>An Ode</p></td><td><p>{link}</p></td></tr></table>"
    assert read_pages("html", contents + '<a id="page8"></a><p>Text</p>') == [
        "An Ode 8\n",
        "Text\n",
    ]


def test_invalid_html_loses_no_text():
    content = "<html><body>" + "<p><font size=2>Word " * 400 + "</body></html><p>Last</p>"
    assert " ".join(read_pages("html", content)).split() == ["Word"] * 400 + ["Last"]


def test_html_verse_and_metadata():
    document = parse_html(
        """<html><head><title>Poems</title><meta name="DC.Creator" content="Zoë Lee">
        <style>p {}</style></head><body><p>A line,<br>\nAnother line</p>
        <div class="stanza"><div class="i0">third</div><div class="i2">fourth</div></div>
        <p><img alt="T">he end<p hidden>Hidden""".encode("cp1252")
    )
    expected = [
        ("VERSE", "A line,\nAnother line"),
        ("VERSE", "third\nfourth"),
        ("PROSE", "The end"),
    ]
    assert list_blocks(document) == expected
    assert (document.record.title, document.record.author) == ("Poems", "Zoë Lee")


@pytest.mark.parametrize(
    "convert",
    [
        build_html_paragraphs,
        "<pre>{}</pre>".format,
        lambda text: '<div class="pgmonospaced">{}</div>'.format(text.replace("\n", "\n<br/>")),
    ],
    ids=["paragraphs", "pre", "line breaks"],
)
def test_gutenberg_epub_boilerplate_has_its_own_pages(convert):
    bodies = [convert(GUTENBERG_HEADER), build_html_paragraphs(STORY), convert(GUTENBERG_FOOTER)]
    metadata = "<dc:identifier>http://www.gutenberg.org/1</dc:identifier><dc:date>2004</dc:date>"
    volume = read_book("epub", build_epub(bodies, metadata))
    words = {"front": [], None: [], "back": []}
    for index, page in enumerate(volume.pages):
        words[volume.known_genres.get(index)] += page.decode().split()
    assert list(words.values()) == [
        GUTENBERG_HEADER.split(),
        STORY.split(),
        GUTENBERG_FOOTER.split(),
    ]
    assert (volume.record.author, volume.record.inferred_date) == ("Ann Lee", None)


def test_speeches_and_verse_are_inferred_in_plain_text():
    scene = "ANN. Who is there?\n\nTOM.\nA friend who comes\nFrom far away.\n\n[Exit.]\n\n"
    blocks = list_blocks(parse_text((scene * 12).encode()))
    assert blocks[10:15] == [
        ("SPEAKER", "ANN."),
        ("PROSE_SPEECH", "Who is there?"),
        ("SPEAKER", "TOM."),
        ("VERSE_SPEECH", "A friend who comes\nFrom far away."),
        ("STAGE_DIRECTION", "[Exit.]"),
    ]


def test_pdf_has_a_page_for_each_page(tmp_path):
    pages = ["The Mill\nLondon, 1871\n", "", "A café, and a bro-\nken word\n\nA paragraph\n"]
    labels = "/PageLabels << /Nums [0 << /S /r >> 2 << /S /D >>] >>"
    content = build_pdf(pages, "/Title (The Mill) /Author (Ann Lee) /CreationDate (D:2020)", labels)
    (tmp_path / "a.pdf").write_bytes(content)
    volume = pdf.read_pdf(InputFile.from_path(tmp_path / "a.pdf"), "book")
    assert [page.decode() for page in volume.pages] == pages
    assert volume.pagination.printed == ["i", "ii", "1"]
    assert volume.record == Record("The Mill", "Ann Lee", 1871)
    assert pdf.read_pdf(InputFile.from_bytes("a.pdf.gz", gzip.compress(content)), "book") == volume


ENCRYPTION = (
    "/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 "
    f"/O <{'1' * 64}> /U <{'2' * 64}> >>"
)
DRM_LIST = '<encryption><CipherReference URI="OPS/text/part%200.xhtml"/></encryption>'
INVALID_FILES = {
    "truncated TEI": ("xml", build_tei("<p>A</p>")[:-9], "truncated"),
    "TEI without text": ("xml", build_tei("<pb/>"), "no text"),
    "deep TEI": ("xml", build_tei("<hi>" * 300 + "</hi>" * 300), "limit of 200"),
    "deep notes": ("xml", build_tei('<note place="inline">' * 250 + "</note>" * 250), "of 200"),
    "too many pages": ("xml", build_tei("<pb/>" * 30_001 + "A"), "30,000 pages"),
    "deep HTML": ("html", "<div>" * 300 + "A", "limit of 200"),
    "empty HTML": ("html", "", "no text"),
    "truncated EPUB": ("epub", build_epub(["A"])[:-30], "truncated"),
    "missing chapter": (
        "epub",
        build_epub(["A"], members={"OPS/text/part 0.xhtml": None}),
        "lacks",
    ),
    "DRM": ("epub", build_epub(["A"], members={"META-INF/encryption.xml": DRM_LIST}), "DRM"),
    "image-only EPUB": ("epub", build_epub(['<img src="a.png"/>']), "run OCR"),
    "image-only PDF": ("pdf", build_pdf(["", ""]), "run OCR"),
    "stamped PDF": ("pdf", build_pdf([f"Scan {index}" for index in range(30)]), "run OCR"),
    "encrypted PDF": ("pdf", build_pdf(["A"], trailer=ENCRYPTION), "without the password"),
    "truncated PDF": ("pdf", build_pdf(["A"])[:60], "truncated"),
}


@pytest.mark.parametrize(("suffix", "content", "cause"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_invalid_files_are_refused_with_the_cause(suffix, content, cause):
    with pytest.raises(InputError, match=cause):
        read_book(suffix, content)


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_DOCUMENT_BYTES", 5000), ("MAX_DOCUMENT_NODES", 900)]
)
def test_epub_limits_apply_to_all_members_together(monkeypatch, limit, value):
    monkeypatch.setattr(xml, limit, value)
    chapter = "<p>A line</p>" * 200
    assert read_pages("epub", build_epub([chapter]))
    with pytest.raises(InputError, match="limit"):
        read_book("epub", build_epub([chapter] * 3))


def test_real_samples_keep_their_page_breaks(data):
    for path in (data / "format-samples").glob("*.xml"):
        volume = read_tei(InputFile.from_path(path), "book")
        break_count = path.read_bytes().lower().count(b"<pb")
        assert len(volume.pages) - break_count in (0, 1)
        assert volume.record.title and "∣" not in b"".join(volume.pages).decode()


@pytest.mark.parametrize("repeat_count", [1, 30])
def test_opening_paragraph_is_not_a_title(tmp_path, repeat_count):
    text = "It was nearly dark, in 1850, when she came down to the river. " * repeat_count
    path = write_file(tmp_path / "book.html", f"<html><body><p>{text}</p></body></html>")
    assert read_volume(path).record == Record()
