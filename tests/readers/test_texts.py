"""A book as one text file: page breaks, cutting, encodings and Gutenberg boilerplate."""

import pytest
from factories.books import (
    GUTENBERG_FOOTER,
    GUTENBERG_HEADER,
    LICENCE_TEXT,
    build_chapters,
    build_paragraph,
)
from factories.volumes import PAGES, get_read_error, read_page_texts, write_file
from hypothesis import given, settings
from hypothesis import strategies as st

from genremap.core.volume import Pagination, Record, Volume
from genremap.io.limits import MAX_PAGE_BYTES, MAX_PAGES
from genremap.layout.cutting import split_oversized_pages
from genremap.readers.plain_text import parse_text_volume

WEBSITE_TEXT = "A colophon\n\f\n\n" + "\f\n\n".join(
    f"## p. {label}(#{sequence}) ############\n\n{page}"
    for label, sequence, page in zip(["", "ii ", "", "12 "], [1, 2, 3, 20], PAGES, strict=True)
)
PAGED_TEXTS = {
    "form feeds between": "\f".join(PAGES),
    "form feeds after": "\f".join(PAGES) + "\f\n",
    "pb after": '<div id="a">\n' + "<pb>\n".join(PAGES) + " </div>\n<pb>\n",
    "pb between": '<pb n="2"/>\n'.join(PAGES),
    "website": WEBSITE_TEXT,
}
STORY = build_chapters()
SMALL_PRINT = (
    f"***START**THE SMALL PRINT!**FOR PUBLIC DOMAIN ETEXTS**START***\n{LICENCE_TEXT}"
    "*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*\n\n"
)
GUTENBERG_FORMS = {
    "2004": (GUTENBERG_HEADER, GUTENBERG_FOOTER),
    "two end lines": (
        GUTENBERG_HEADER,
        "\nEnd of Project Gutenberg's The Mill\n" + GUTENBERG_FOOTER,
    ),
    "no spaces": (
        "A banner\n\n***START OF THE PROJECT GUTENBERG EBOOK THE\nMILL***\n\n"
        "E-text prepared by a volunteer\n\nNote: Project Gutenberg also has an HTML version.\n\n",
        "\n***END OF THE PROJECT GUTENBERG EBOOK THE MILL***\n" + LICENCE_TEXT,
    ),
    "copyrighted": (
        "A banner\n*** START OF THIS COPYRIGHTED PROJECT GUTENBERG EBOOK THE MILL ***\n\n",
        "\n*** START: FULL LICENSE ***\n" + LICENCE_TEXT,
    ),
    "small print first": (
        "The Project Gutenberg Etext of The Mill\n\n" + SMALL_PRINT,
        "\nEnd of The Project Gutenberg Etext of The Mill\n",
    ),
    "small print last": (GUTENBERG_HEADER, "\n" + SMALL_PRINT),
    "Australia": (
        "Project Gutenberg of Australia\n\n"
        "To contact Project Gutenberg of Australia go to its site\n\n",
        "\nProject Gutenberg Australia\n",
    ),
}


def parse_text(text):
    return parse_text_volume(text.encode(), "book")


def get_words(volume, known_genre):
    pages = enumerate(volume.pages)
    selected = [page for index, page in pages if volume.known_genres.get(index) == known_genre]
    return b" ".join(selected).decode().split()


@pytest.mark.parametrize("text", PAGED_TEXTS.values(), ids=PAGED_TEXTS)
def test_page_breaks_are_followed(tmp_path, text):
    assert read_page_texts(write_file(tmp_path / "a.txt", text)) == PAGES
    windows_text = "\ufeff" + text.replace("\n", "\r\n")
    assert read_page_texts(write_file(tmp_path / "a.TXT.bz2", windows_text)) == PAGES


def test_hathitrust_markers_give_page_numbers():
    assert parse_text(WEBSITE_TEXT).pagination == Pagination([1, 2, 3, 20], ["", "ii", "", "12"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1", "cp1252"])
def test_encodings_give_the_same_pages(encoding):
    text = STORY.replace("the miller", "Thérèse")
    assert parse_text_volume(text.encode(encoding), "book") == parse_text(text)


@pytest.mark.parametrize("line", ["A short line {}\n", "Line {} " + "of prose " * 8 + "\n\n"])
def test_line_ranges_locate_each_piece(line):
    text = "".join(map(line.format, range(1000)))
    volume, lines = parse_text(text), text.splitlines(keepends=True)
    assert 25 <= len(volume.pages) <= 50
    for page, (first, last) in zip(volume.pages, volume.pagination.line_ranges, strict=True):
        assert page.decode() == "".join(lines[first - 1 : last])


@pytest.mark.parametrize("is_unwrapped", [False, True])
def test_pieces_start_at_headings_or_paragraphs(is_unwrapped):
    paragraphs = [" ".join(paragraph.split()) for paragraph in STORY.split("\n\n")]
    volume = parse_text("\n".join(filter(None, paragraphs)) if is_unwrapped else STORY)
    first_words = [page.split()[0] for page in volume.pages]
    assert set(first_words) == {b"CHAPTER", b"Paragraph"}
    assert first_words.count(b"CHAPTER") == 4
    assert max(map(len, b"".join(volume.pages).splitlines())) <= 65


def test_text_without_paragraphs_is_cut_between_sentences():
    volume = parse_text("".join(map(build_paragraph, range(40))))
    assert len(volume.pages) > 5
    assert all(page.startswith(b"Paragraph") for page in volume.pages)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            ["\n", " ", "I.\n", "é " * 150, STORY[:900], GUTENBERG_HEADER, GUTENBERG_FOOTER[:300]]
        ),
        max_size=25,
    )
)
def test_cutting_loses_nothing(fragments):
    text = "Start " + "".join(fragments)
    volume = parse_text(text)
    assert b"".join(volume.pages).decode().split() == text.split()
    assert volume.pagination.line_ranges[-1][1] == len(text.splitlines())


def test_stray_form_feed_does_not_make_pages():
    half = "A line of the book.\n" * 5000
    assert parse_text(f"{half}\f{half}").pagination.line_ranges


def test_oversized_pages_are_cut_and_keep_their_numbers():
    volume = parse_text(f"Title\n\f{STORY}\fEnd\n")
    piece_count = len(parse_text(STORY).pages)
    assert volume.pages[1:-1] == parse_text(STORY).pages
    assert volume.pagination == Pagination([1, *[2] * piece_count, 3], is_synthetic=True)


def test_dense_hathitrust_scans_are_not_cut():
    volume = Volume("mdp.39015000000001", [STORY.encode()] * 2)
    assert split_oversized_pages(volume) is volume
    assert len(split_oversized_pages(Volume("chapters", volume.pages)).pages) > 10


@pytest.mark.parametrize(("header", "footer"), GUTENBERG_FORMS.values(), ids=GUTENBERG_FORMS)
@pytest.mark.parametrize(
    "story", [STORY, STORY.replace("CHAPTER", "\fCHAPTER")], ids=["unpaged", "paged"]
)
def test_gutenberg_boilerplate_has_its_own_pages(header, footer, story):
    volume = parse_text(header + story + footer)
    assert get_words(volume, "front") == header.split()
    assert get_words(volume, None) == story.split()
    assert get_words(volume, "back") == footer.split()


def test_concatenated_gutenberg_books_keep_their_text():
    volume = parse_text((GUTENBERG_HEADER + STORY + GUTENBERG_FOOTER) * 2)
    assert get_words(volume, None) == STORY.split() * 2


def test_text_after_the_licence_is_part_of_the_book():
    footer = GUTENBERG_FOOTER + "*** END: FULL LICENSE ***\n\n"
    volume = parse_text(GUTENBERG_HEADER + "Contents\n" + footer + STORY)
    assert get_words(volume, None) == ["Contents", *STORY.split()]


def test_licence_is_found_without_a_header():
    assert get_words(parse_text(STORY + GUTENBERG_FOOTER), None) == STORY.split()


def test_book_about_gutenberg_has_no_boilerplate():
    text = "Title: Printing\n\nGutenberg printed a Bible, and Project Gutenberg has it.\n\n" + STORY
    assert parse_text(text).known_genres == {}


def test_gutenberg_record_has_the_imprint_date_not_the_release_date():
    assert parse_text(GUTENBERG_HEADER + STORY).record == Record("The Mill A Tale", "Ann Lee")
    title_page = "THE MILL\n\nLONDON: 1871\n\n"
    assert parse_text(GUTENBERG_HEADER + title_page + STORY).record.inferred_date == 1871


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(b"", "empty", id="empty"),
        pytest.param(b" \n\n", "empty", id="white space"),
        pytest.param(bytes(range(256)) * 9, "binary", id="binary"),
        pytest.param(b"a\f" * (MAX_PAGES + 1), "30,000 pages", id="breaks"),
        pytest.param(b"a\n" * 121 * MAX_PAGES, "30,000 pages", id="lines"),
        pytest.param(b"b" * (MAX_PAGE_BYTES + 1), "4 MB", id="one word"),
    ],
)
def test_invalid_texts_are_refused(tmp_path, content, cause):
    assert cause in get_read_error(write_file(tmp_path / "a.txt", content))


@pytest.mark.parametrize("content", [b"\x1f\x8b\x08\0\0\0", b"BZh9"])
def test_truncated_compressed_text_is_refused(tmp_path, content):
    assert "damaged" in get_read_error(write_file(tmp_path / "a.txt", content))


def test_decompression_stops_at_the_limit(tmp_path):
    path = write_file(tmp_path / "a.txt.gz", b" " * (1 << 20))
    path.write_bytes(path.read_bytes() * 401)
    assert "400 MB" in get_read_error(path)
