import numpy as np
import pytest
from factories.lines import create_novel, create_play, create_poems, create_volume, get_page_texts

from genremap.core.errors import GenremapError
from genremap.corpus.export import text_cleaning
from genremap.corpus.export.text_cleaning import clean_pages
from genremap.lines.line_types import LINE_TYPES
from genremap.lines.model import LineLabels


def clean_book(book, genre, keep=()):
    return clean_pages(create_volume(book), range(len(book)), genre, keep)


def count_words(book, line_type):
    words = " ".join(get_page_texts(book, line_type)).split()
    return sum(any(map(str.isalnum, word)) for word in words)


def test_play_loses_notes_and_headers_and_counts_their_words():
    book = create_play()
    cleaned = clean_book(book, "drama")
    assert list(cleaned.texts.values()) == get_page_texts(book, "drama")
    assert cleaned.removed_word_counts == {
        line_type: count_words(book, line_type) for line_type in ("running_header", "footnote")
    }


def test_speaker_at_the_top_of_every_page_is_not_a_header():
    book = create_play(has_notes=False, has_headers=False)
    cleaned = clean_book(book, "drama")
    assert list(cleaned.texts.values()) == get_page_texts(book)
    assert cleaned.removed_word_counts == {}


def test_verse_keeps_line_ends_and_stanza_breaks():
    book = create_poems()
    expected = [text.strip("\n") for text in get_page_texts(book, "verse", "")]
    assert list(clean_book(book, "poetry").texts.values()) == expected


def test_novel_keeps_all_prose_and_loses_most_quoted_verse():
    book = create_novel()
    cleaned = clean_book(book, "fiction")
    for text, prose in zip(cleaned.texts.values(), get_page_texts(book, "prose"), strict=True):
        assert set(prose.split("\n")) <= set(text.split("\n"))
    assert cleaned.removed_word_counts["verse"] > count_words(book, "verse") / 2


def test_unknown_line_type_is_refused():
    with pytest.raises(GenremapError, match="'notes' is not one of running_header"):
        clean_book(create_novel(2), "fiction", ["notes"])


@pytest.fixture
def clean_marked_pages(monkeypatch):
    """Clean pages whose lines start with their type's initial and a colon, without the model."""

    def clean(marked_pages, genre="fiction", pages=None, keep=()):
        book = [[line.partition(":")[::2] for line in page.split("|")] for page in marked_pages]
        initials = [name[0] for name in LINE_TYPES]
        rows = [
            (page, index, initials.index(initial))
            for page, lines in enumerate(book)
            for index, (initial, text) in enumerate(lines)
            if text
        ]
        page_indices, line_indices, types = np.array(rows).T
        labels = LineLabels(page_indices, line_indices, np.eye(len(LINE_TYPES))[types])
        monkeypatch.setattr(text_cleaning, "label_lines", lambda volume: labels)
        cleaned = clean_pages(create_volume(book), pages or range(len(book)), genre, keep)
        return [text.replace("\n", "|") for text in cleaned.texts.values()]

    return clean


@pytest.mark.parametrize(
    ("genre", "page", "expected"),
    [
        ("fiction", "p:a beau-|p:tiful, calm day", "a beautiful,|calm day"),
        ("fiction", "p:a beau-|p:tiful|p:day", "a beautiful|day"),
        ("fiction", "p:a beau-||p:tiful day", "a beautiful||day"),
        ("fiction", "p:a grey-|p:bearded man", "a grey-bearded|man"),
        ("fiction", "p:she sang-|v:of love|p:and wept", "she sang-|and wept"),
        ("poetry", "v:my love-|v:And thine", "my love-|And thine"),
        ("poetry", "v:the cold sea-|v:dark and deep", "the cold sea-|dark and deep"),
        ("poetry", "v:O Thyrza-|v:Lost to me", "O Thyrza-|Lost to me"),
        ("poetry", "v:and beau-|v:tiful days,|v:And nights", "and beautiful days,|And nights"),
        ("drama", "d:good Benvolio-|d:Where is he?", "good Benvolio-|Where is he?"),
        ("drama", "d:a beau-|d:tiful day", "a beautiful|day"),
        ("poetry", "h:ODE||p:A headnote.||v:One||v:Two", "ODE||One||Two"),
        ("poetry", "v:One|o:5|v:Two", "One|Two"),
        ("fiction", "p:<div>|p:Text|p:< a sign >|p:</div>", "Text|< a sign >"),
    ],
)
def test_line_ends_within_a_page(clean_marked_pages, genre, page, expected):
    assert clean_marked_pages([page], genre) == [expected]


def test_words_are_joined_across_notes_and_headers_but_only_between_exported_pages(
    clean_marked_pages,
):
    pages = ["p:a beau-|f:1 An edi-", "r:TITLE 9|p:tiful day|f:tor wrote this."]
    assert clean_marked_pages(pages) == ["a beautiful", "day"]
    assert clean_marked_pages(pages, pages=[0]) == ["a beau-"]
    assert clean_marked_pages(pages, keep=["footnote", "running_header"]) == [
        "a beautiful|1 An editor",
        "TITLE 9|day|wrote this.",
    ]


@pytest.mark.parametrize(
    ("keep", "expected"),
    [
        ((), "I.|A calm|day."),
        (["verse"], "I.|A calm|day.|Song"),
        (["Running-Header", "footnote"], "TITLE|I.|A calm|day.|1 Note"),
        (["all"], "TITLE|I.|A calm|day.|Song|1 Note"),
    ],
)
def test_keep_adds_line_types(clean_marked_pages, keep, expected):
    page = "r:TITLE|h:I.|p:A calm|p:day.|v:Song|f:1 Note"
    assert clean_marked_pages([page], keep=keep) == [expected]
