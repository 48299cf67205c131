"""ALTO, hOCR, DjVu XML and PAGE XML."""

import shutil
import subprocess

import pytest
from factories.volumes import (
    PAGES,
    build_alto,
    build_djvu,
    build_hocr,
    get_read_error,
    number_pages,
    read_page_texts,
    read_volume,
    write_directory,
    write_file,
    write_zip,
)

import genremap
from genremap.core.counts import WORD_COLUMN
from genremap.core.errors import InputError
from genremap.core.volume import Pagination
from genremap.io.limits import MAX_MARKUP_BYTES
from genremap.sources.loader import read_content


@pytest.mark.parametrize(
    ("build", "extension"), [(build_alto, "xml"), (build_hocr, "html"), (build_djvu, "xml")]
)
def test_markup_as_one_file_or_one_file_per_page(tmp_path, build, extension):
    files = number_pages([build(page) for page in PAGES], "ALTO/p_{}." + extension)
    assert read_page_texts(write_file(tmp_path / f"a.{extension}.gz", build(*PAGES))) == PAGES
    assert read_page_texts(write_zip(tmp_path / "a.zip", files)) == PAGES
    assert read_page_texts(write_directory(tmp_path / "emma", files)) == PAGES
    assert read_volume(tmp_path / "emma").id == "emma"


@pytest.mark.parametrize("build", [build_alto, build_hocr, build_djvu])
def test_truncated_markup_is_refused(tmp_path, build):
    assert "truncated" in get_read_error(write_file(tmp_path / "a.xml", build(*PAGES)[:-40]))


@pytest.mark.parametrize("namespace", ["", "http://www.bl.uk/schemas/alto/alto-1-4.xsd"])
def test_any_alto_namespace(tmp_path, namespace):
    assert (
        read_page_texts(write_file(tmp_path / "a.xml", build_alto(*PAGES, namespace=namespace)))
        == PAGES
    )


@pytest.mark.parametrize("hyphen", ["", '<a:HYP CONTENT=""/>', '<a:HYP CONTENT="\xad"/>'])
def test_hyphenated_alto_word_counts_once(tmp_path, hyphen):
    page = f"""<a:alto xmlns:a="odd"><a:Page PRINTED_IMG_NR="iv"><a:TextLine>
        <a:String CONTENT="Dr" SUBS_TYPE="Abbreviation" SUBS_CONTENT="Doctor"/>
        <a:String CONTENT="govern" SUBS_TYPE="HypPart1" SUBS_CONTENT="government"/>{hyphen}
        </a:TextLine><a:TextLine>
        <a:String CONTENT="ment" SUBS_TYPE="HypPart2" SUBS_CONTENT="government"/>
        </a:TextLine></a:Page></a:alto>"""
    path = write_file(tmp_path / "a.xml", page)
    assert read_page_texts(path) == ["Dr govern-\nment\n"]
    counts = genremap.extract(path)
    assert (counts.words[0, WORD_COLUMN["government"]], counts.words.sum()) == (1, 2)
    assert counts.pagination.printed == ["iv"]


def test_hocr_with_character_spans_or_no_word_spans(tmp_path):
    page = """<html><body><div class="ocr_page"><p class="ocr_par">
        <span class="ocr_header"><span class="ocrx_word"><span class="ocrx_cinfo">A</span>
          <span class="ocrx_cinfo">n</span></span><span class="ocrx_word"><em>Ode</em></span></span>
        <span class="ocr_line">no word&nbsp;spans</span><br></div></body></html>"""
    assert read_page_texts(write_file(tmp_path / "a.hocr", page)) == ["An Ode\nno word spans\n"]


def test_djvu_leaf_numbers(tmp_path):
    volume = read_volume(write_file(tmp_path / "emma_djvu.xml", build_djvu(*PAGES)))
    assert (volume.id, volume.pagination.sequence) == ("emma", [0, 2, 4, 6])


@pytest.mark.parametrize("value", ['"words"', 'SYSTEM "private.txt"'])
def test_entities_are_not_expanded(tmp_path, value):
    page = (
        build_alto("WORD")
        .replace("WORD", "&e;")
        .replace("\n", f"<!DOCTYPE a [<!ENTITY e {value}>]>")
    )
    assert "declares XML entities" in get_read_error(write_file(tmp_path / "a.xml", page))


def test_markup_limits(tmp_path):
    markup = "<alto><Page>" + f"<a b='{'c' * 999}'/>" * (MAX_MARKUP_BYTES // 999)
    assert "16 MB" in get_read_error(write_file(tmp_path / "a.xml", markup))
    assert "30,000 pages" in get_read_error(
        write_file(tmp_path / "a.xml", "<alto>" + "<Page/>" * 40_000)
    )


@pytest.mark.skipif(not shutil.which("tesseract"), reason="needs tesseract")
def test_tesseract_outputs(tmp_path, monkeypatch):
    from PIL import Image, ImageDraw

    pages = ["The first page has\ntwo lines of words\n", "", "And this is the last\n"]
    images = [Image.new("L", (600, 200), "white") for _ in pages]
    for image, page in zip(images, pages, strict=True):
        ImageDraw.Draw(image).text((30, 30), page, font_size=40)
    images[0].save(tmp_path / "a.tif", save_all=True, append_images=images[1:], dpi=(300, 300))
    monkeypatch.setenv("OMP_THREAD_LIMIT", "1")
    command = ["tesseract", "a.tif", "a", "-c", "hocr_char_boxes=1", "txt", "hocr", "alto"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    for name in ("a.txt", "a.hocr", "a.xml"):
        assert read_page_texts(tmp_path / name) == pages


def parse_text(markup):
    content = markup.encode() if isinstance(markup, str) else markup
    return b"".join(read_content("a.xml", content).pages).decode()


def build_block(name, attributes=""):
    line = f'<TextLine ID="{name}_line"><String CONTENT="{name}"/></TextLine>'
    return f'<TextBlock ID="{name}" {attributes}>{line}</TextBlock>'


def build_alto_page(blocks, reading_order=""):
    margins = "".join(
        f"<{side}Margin>{build_block(side.lower())}</{side}Margin>"
        for side in ("Top", "Left", "Bottom")
    )
    page = f"<Page>{margins}<PrintSpace><!-- c -->{blocks}</PrintSpace></Page>"
    return f'<alto xmlns="urn:alto">{reading_order}<Layout>{page}</Layout></alto>'


def test_alto_margins_surround_the_print_space():
    assert parse_text(build_alto_page(build_block("a"))).split() == ["top", "a", "left", "bottom"]


def test_alto_reading_order():
    references = "".join(f'<ElementRef REF="{name}"/>' for name in ("c_line", "group", "a"))
    order = f"<ReadingOrder><OrderedGroup>{references}</OrderedGroup></ReadingOrder>"
    group = f'<ComposedBlock ID="group">{build_block("b")}</ComposedBlock>'
    blocks = build_block("a") + build_block("unlisted") + group + build_block("c")
    expected = ["top", "c", "b", "a", "unlisted", "left", "bottom"]
    assert parse_text(build_alto_page(blocks, order)).split() == expected


@pytest.mark.parametrize(
    ("last_link", "expected"), [("", ["a", "c", "b"]), ('IDNEXT="a"', ["a", "b", "c"])]
)
def test_alto_idnext_is_followed_unless_it_is_a_cycle(last_link, expected):
    blocks = build_block("a", 'IDNEXT="c"') + build_block("b", last_link)
    text = parse_text(build_alto_page(blocks + build_block("c", 'IDNEXT="b"')))
    assert text.split() == ["top", *expected, "left", "bottom"]


@pytest.mark.parametrize("encoding", ["UTF-16", "ISO-8859-1", "windows-1252", "ISO-8859-2"])
@pytest.mark.parametrize("build", [build_alto, build_hocr, build_djvu])
def test_declared_encoding(build, encoding):
    text = "Łódź\n" if encoding == "ISO-8859-2" else "the café\n"
    body = build(text).removeprefix('<?xml version="1.0"?>')
    assert parse_text(f'<?xml version="1.0" encoding="{encoding}"?>{body}'.encode(encoding)) == text


def test_hocr_without_a_declared_encoding():
    assert parse_text(build_hocr(*PAGES).encode("cp1252")) == "".join(PAGES)


def test_entities_are_refused_in_utf16():
    markup = '<!DOCTYPE alto [<!ENTITY e "x">]><alto><Page/></alto>'
    with pytest.raises(InputError, match="declares XML entities"):
        parse_text(markup.encode("utf-16"))


def build_word(content):
    return f'<span class="ocrx_word">{content}</span>'


ALTERNATIVES = '<span class="alternatives"><ins class="alt">she</ins><del>shx</del></span>'
CHOICES = '<span class="ocrx_cinfo" id="lstm_choices_1"><span class="ocrx_cinfo">z</span></span>'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (build_word(ALTERNATIVES) + build_word("ran"), "she ran\n"),
        (f'<span class="ocr_line">so {ALTERNATIVES} ran</span>', "so she ran\n"),
        (build_word(f"she\n{CHOICES}") + build_word(f"ran{CHOICES}"), "she ran\n"),
        (f"{build_word('a')}<em>{build_word('b')}{build_word('c')}</em>", "a b c\n"),
        ('<p class="ocr_par">one\nline<br/>another</p>', "one line\nanother\n"),
        (
            '<span class="ocr_line">un<b>do</b>ne</span><span class="ocr_line">b</span>',
            "undone\nb\n",
        ),
        (f"<script>code()</script><!-- note -->{build_word('home')},", "home,\n"),
    ],
)
@pytest.mark.parametrize("tag", ["div", "section"])
def test_hocr_text(tag, content, expected):
    assert parse_text(f'<html><body><{tag} class="x ocr_page">{content}</{tag}></html>') == expected


def test_hocr_fragment():
    assert parse_text(f"<div class='ocr_page'>{build_word('a')}</div>\n") == "a\n"


@pytest.mark.parametrize(("physical", "sequence"), [((3, 7), [4, 8]), ((0, 0), None)])
def test_hocr_page_numbers(physical, sequence):
    pages = "".join(
        f"<div class='ocr_page' title='ppageno {number}; lpageno {printed}; bbox 0 0 1 1'></div>"
        for number, printed in zip(physical, ['"iv"', "12"], strict=True)
    )
    volume = read_content("a.hocr", f"<html><body>{pages}</body></html>".encode())
    assert volume.pagination == Pagination(sequence, ["iv", "12"])


@pytest.mark.parametrize(
    "zones",
    [
        "a bc\nd",
        "<PAGECOLUMN><REGION>a bc\nd</REGION></PAGECOLUMN>",
        "<PARAGRAPH>a bc</PARAGRAPH><PARAGRAPH><WORD>d</WORD></PARAGRAPH>",
        "<PARAGRAPH><LINE>a bc</LINE><LINE>d</LINE></PARAGRAPH>",
        "<LINE><WORD>a</WORD><WORD>\n<CHAR>b</CHAR>\n<CHAR>c</CHAR></WORD></LINE><LINE>d</LINE>",
    ],
)
def test_djvu_text_at_any_level(zones):
    page = f"<OBJECT><HIDDENTEXT>{zones}</HIDDENTEXT></OBJECT>"
    assert parse_text(f"<DjVuXML><BODY>{page}</BODY></DjVuXML>") == "a bc\nd\n"


def test_page_xml_reading_order_and_text_levels():
    def build_text(text, index=1):
        return f'<TextEquiv index="{index}"><Unicode>{text}</Unicode></TextEquiv>'

    page = f"""<PcGts xmlns="urn:page"><Page><ReadingOrder><OrderedGroup>
        <RegionRefIndexed index="10" regionRef="a"/><RegionRefIndexed index="9" regionRef="b"/>
        </OrderedGroup></ReadingOrder>
        <TextRegion id="a"><TextLine>{build_text("wrong", 2)}{build_text("last")}</TextLine>
        {build_text("last")}</TextRegion>
        <TextRegion id="b"><TextLine><Word>{build_text("two")}</Word>
        <Word>{build_text("words")}</Word></TextLine></TextRegion>
        <TextRegion id="c" type="header">{build_text("HEADER")}</TextRegion></Page></PcGts>"""
    assert parse_text(page) == "HEADER\ntwo words\nlast\n"


@pytest.mark.skipif(not shutil.which("tesseract"), reason="needs tesseract")
@pytest.mark.parametrize(
    "options", [["lstm_choice_mode=1"], ["lstm_choice_mode=2", "hocr_char_boxes=1"]]
)
def test_tesseract_character_choices(tmp_path, monkeypatch, options):
    from PIL import Image, ImageDraw

    image = Image.new("L", (600, 120), "white")
    ImageDraw.Draw(image).text((30, 30), "She came home", font_size=40)
    image.save(tmp_path / "a.png", dpi=(300, 300))
    monkeypatch.setenv("OMP_THREAD_LIMIT", "1")
    arguments = [argument for option in options for argument in ("-c", option)]
    command = ["tesseract", "a.png", "a", *arguments, "hocr"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert read_page_texts(tmp_path / "a.hocr") == ["She came home\n"]
