"""Stored maps and labels still apply to sources that are now read differently.

Each directory of `migration_format_1` has a book, and the labels that one release's review server
stored for it. Each of `merged_labels_format_1` has books, and that release's merge of their labels,
which are fic, poe, dra and non in turn. The fixtures must never be rebuilt.
"""

import random
import re
import shutil

import numpy as np
import pytest
from factories.books import build_chapters, build_html_paragraphs
from factories.paths import STORED_DIRECTORY
from factories.volumes import build_alto, number_pages, read_volume, write_directory

import genremap
from genremap.batch.input_selection import InputSelection
from genremap.core.errors import InputError
from genremap.core.genres import GENRE_OF, GENRES
from genremap.core.volume import Pagination, compute_fingerprint
from genremap.labels.store import LabelStore
from genremap.layout.migration import PageProfile, match_stored_pages, migrate_genres
from genremap.review.server import create_app
from genremap.review.volume_repository import VolumeRepository
from genremap.training.pages.dataset import load_labelled_volumes

# A phrase from the middle of each part of the book.
PHRASES = {
    "fic": "himself, long ago, and he",
    "poe": "purple heath and dewy dells,",
    "dra": "Indeed, sir, I think there",
}


MERGED_LABELS = {
    "0.1.0": {
        "cp1252": ["fic", "poe"],
        "oversized": ["fic", *["poe"] * 7, "dra", "non"],
        "reordered": ["poe", "non", "fic", "dra"],
        "short": ["fic", "poe"],
    },
    "0.2.0": {"notes": ["fic", "poe", "dra"], "variants": ["fic", "poe", "dra"]},
}


def copy_fixture(name, release, tmp_path):
    return shutil.copytree(STORED_DIRECTORY / name / release, tmp_path / "old")


@pytest.fixture(params=["0.1.0", "0.2.0"])
def stored(request, tmp_path):
    return copy_fixture("migration_format_1", request.param, tmp_path)


@pytest.fixture
def uncached(stored):
    shutil.rmtree(stored / "labels" / ".maps")
    return stored


def list_books(stored):
    return sorted((stored / "books").iterdir())


def get_book_path(stored):
    return list_books(stored)[0]


def get_old_map_path(stored):
    return stored / "labels" / ".maps" / "book.json"


def get_phrase_genres(stored, codes):
    """Return the genre that `codes` gives to the present page of each of PHRASES."""
    pages = [" ".join(page.decode().split()) for page in read_volume(get_book_path(stored)).pages]
    return {
        GENRE_OF[code]: phrase
        for page, code in zip(pages, codes, strict=True)
        for phrase in PHRASES.values()
        if phrase in page
    }


def open_review(stored):
    store, selection = (
        LabelStore(stored / "labels"),
        InputSelection.from_arguments(list_books(stored)),
    )
    repository = VolumeRepository(selection, genremap.load_model(), store)
    repository.wait_until_mapped()
    return create_app(repository, store).test_client()


def find_old_pages(old_counts, new_counts, is_synthetic):
    old = PageProfile(len(old_counts), "old", old_counts)
    new = PageProfile(len(new_counts), "new", new_counts, Pagination(is_synthetic=is_synthetic))
    return migrate_genres(range(len(old_counts)), old, new)


def generate_counts(generator, page_count=200):
    return [generator.randrange(150, 400) for _ in range(page_count)]


def test_fixtures_have_other_pages_than_their_books_have_now(stored):
    old_map, volume = (
        genremap.read_map(get_old_map_path(stored)),
        read_volume(get_book_path(stored)),
    )
    assert old_map.fingerprint != volume.fingerprint
    assert old_map.words != genremap.classify(get_book_path(stored)).words


def test_labels_reach_review_and_are_stored_with_their_word_counts(stored):
    for _ in range(2):  # The first start must not replace the cached map.
        client = open_review(stored)
        state = client.get("/api/volume?id=book").json["labels"]
        codes = [state["values"][str(page)] for page in range(len(state["values"]))]
        assert get_phrase_genres(stored, codes) == PHRASES
        row = client.get("/api/volumes").json["rows"][0]
        assert (row["error"], row["confirmed_count"]) == (None, len(state["values"]))
    change = {"key": "0", "value": "ads", "expected": state["values"]["0"]}
    client.patch("/api/labels?id=book", json={"target": state["target"], "changes": [change]})
    labels, new_map = (
        LabelStore(stored / "labels").read("book"),
        genremap.classify(stored / "books"),
    )
    assert labels.labels == ["ads", *codes[1:]]
    assert (labels.fingerprint, labels.pages.word_counts) == (new_map.fingerprint, new_map.words)


def test_labels_reach_score_and_corpus(stored, run):
    run("classify", stored / "books", "-o", stored / "maps", "--jobs", 1)
    assert genremap.score(stored / "maps", stored / "labels").word_accuracy > 0.6
    options = ["--threshold", 0, "--min-pages", 1, "--jobs", 1, "--sources", stored / "books"]
    options += ["--labels", stored / "labels", "--keep", "all", "-o", stored / "corpus"]
    run("corpus", stored / "maps", "--genre", "drama", *options)
    text = " ".join((stored / "corpus" / "volumes" / "book.txt").read_text().split())
    assert [genre for genre, phrase in PHRASES.items() if phrase in text] == ["dra"]


def test_labels_reach_training(stored):
    (volume,) = load_labelled_volumes([stored])
    codes = [GENRES[index] for index in volume.targets.argmax(axis=1)]
    assert get_phrase_genres(stored, codes) == PHRASES


def test_merged_labels_need_no_cached_map(stored):
    shutil.copytree(stored / "labels", stored / "second")
    genremap.merge_labels([stored / "labels", stored / "second"], stored / "merged")
    labels = LabelStore(stored / "merged").read("book")
    codes = labels.migrate(genremap.classify(stored / "books").page_profile).labels
    assert get_phrase_genres(stored, codes) == PHRASES


def test_stored_map_exports_and_can_be_replaced(stored, run):
    maps = shutil.copytree(get_old_map_path(stored).parent, stored / "maps")
    options = ["--threshold", 0, "--min-pages", 1, "--jobs", 1, "--sources", stored / "books"]
    run("corpus", maps, "--genre", "drama", "--keep", "all", *options, "-o", stored / "corpus")
    text = " ".join((stored / "corpus" / "volumes" / "book.txt").read_text().split())
    assert [genre for genre, phrase in PHRASES.items() if phrase in text] == ["dra"]
    run("classify", stored / "books", "-o", maps, "--jobs", 1)
    fingerprint = read_volume(get_book_path(stored)).fingerprint
    assert genremap.read_map(maps / "book.json").fingerprint == fingerprint


def test_text_is_divided_as_the_stored_map_divides_it(stored):
    old_map, volume = (
        genremap.read_map(get_old_map_path(stored)),
        read_volume(get_book_path(stored)),
    )
    matched = match_stored_pages(volume, old_map.page_profile)
    assert b"".join(matched.pages).split() == b"".join(volume.pages).split()
    word_counts = genremap.classify([page.decode() for page in matched.pages]).words
    assert word_counts == pytest.approx(old_map.words, abs=15)


def test_labels_and_map_of_another_book_are_refused(stored):
    old_map = genremap.read_map(get_old_map_path(stored))
    get_book_path(stored).unlink()
    (stored / "books" / "book.txt").write_text(build_chapters(5))
    assert "another scan" in open_review(stored).get("/api/volume?id=book").json["error"]
    with pytest.raises(InputError, match="another scan"):
        load_labelled_volumes([stored])
    assert match_stored_pages(read_volume(get_book_path(stored)), old_map.page_profile) is None


def test_labels_without_word_counts_of_another_book_are_refused(uncached):
    path = get_book_path(uncached)
    text = build_chapters(5)
    path.write_text(build_html_paragraphs(text) if path.suffix == ".html" else text)
    error = open_review(uncached).get("/api/volume?id=book").json["error"]
    assert re.search(r"another scan.*has \d+ pages and no word counts", error)
    with pytest.raises(InputError, match="another scan"):
        load_labelled_volumes([uncached])


def test_labels_without_word_counts_reach_training(uncached):
    (volume,) = load_labelled_volumes([uncached])
    codes = [GENRES[index] for index in volume.targets.argmax(axis=1)]
    assert get_phrase_genres(uncached, codes) == PHRASES


def test_labels_without_word_counts_or_source_name_the_map_that_they_need(stored):
    pages = genremap.classify(stored / "books").page_profile
    get_old_map_path(stored).rename(stored / "copy.json")
    with pytest.raises(InputError, match=r"copy that release's map of the volume to .*\.maps"):
        LabelStore(stored / "labels").read("book").migrate(pages)
    (stored / "copy.json").rename(get_old_map_path(stored).with_stem("any name"))
    assert len(LabelStore(stored / "labels").read("book").migrate(pages).labels) == pages.page_count


@pytest.mark.parametrize(("release", "expected"), MERGED_LABELS.items())
def test_merged_labels_of_a_release_reach_review_training_and_score(
    release, expected, run, tmp_path
):
    stored = copy_fixture("merged_labels_format_1", release, tmp_path)
    volumes = load_labelled_volumes([stored / "labels", *list_books(stored)])
    actual = [[GENRES[index] for index in volume.targets.argmax(axis=1)] for volume in volumes]
    assert actual == list(expected.values())

    client = open_review(stored)
    assert not any(row["error"] for row in client.get("/api/volumes").json["rows"])
    for volume_id, codes in expected.items():
        values = client.get(f"/api/volume?id={volume_id}").json["labels"]["values"]
        assert [values[str(page)] for page in range(len(values))] == codes

    run("classify", *list_books(stored), "-o", stored / "maps", "--jobs", 1)
    matches = [
        genre == code
        for volume_map in genremap.read_maps(stored / "maps")
        for genre, code in zip(volume_map.genres, expected[volume_map.id], strict=True)
    ]
    assert genremap.score(stored / "maps", stored / "labels").page_accuracy == pytest.approx(
        np.mean(matches)
    )


def test_labels_without_word_counts_reach_corpus_through_its_sources(uncached, run):
    map_path = genremap.classify(uncached / "books").save(uncached / "maps")
    with pytest.raises(InputError, match=r"source of .*book\.json .* was not found"):
        genremap.score(map_path, uncached / "labels")
    options = ["--threshold", 0, "--min-pages", 1, "--jobs", 1, "--sources", uncached / "books"]
    options += ["--labels", uncached / "labels", "--keep", "all", "-o", uncached / "corpus"]
    run("corpus", map_path, "--genre", "drama", *options)
    (corrected_map,) = genremap.read_maps(uncached / "corpus")
    assert corrected_map.confidence["overall"].probability == 1
    assert get_phrase_genres(uncached, corrected_map.genres) == PHRASES


def test_score_reads_the_logged_source_only_if_it_is_unchanged(uncached, run):
    run("classify", uncached / "books", "-o", uncached / "maps", "--jobs", 1, "--stubbytree")
    assert genremap.score(uncached / "maps", uncached / "labels").word_accuracy > 0.6
    get_book_path(uncached).write_text(build_chapters(5))
    with pytest.raises(InputError, match="was not found"):
        genremap.score(uncached / "maps", uncached / "labels")


@pytest.mark.parametrize("name", ["short.txt", "oversized.txt", "reordered/9.txt"])
def test_labels_without_word_counts_of_another_scan_with_as_many_pages_are_refused(name, tmp_path):
    stored = copy_fixture("merged_labels_format_1", "0.1.0", tmp_path)
    path = stored / "books" / name
    path.write_bytes(path.read_bytes().replace(b"e", b"c", 1))
    with pytest.raises(InputError, match=rf"{name[:5]}\w*\.map was made for another scan"):
        load_labelled_volumes([stored / "labels", *list_books(stored)])


def test_word_counts_take_precedence_over_the_page_count_of_a_typeset_book():
    old = PageProfile(3, "old", [300, 200, 100])
    new = PageProfile(3, "new", [100, 150, 200], is_typeset=True)
    assert migrate_genres("abc", old, new) is None
    assert migrate_genres("abc", old._replace(word_counts=None), new) == [*"abc"]


@pytest.mark.parametrize(("line_count", "is_accepted"), [(1000, True), (500, True), (900, False)])
def test_equal_totals_of_text_files_need_equal_line_counts(line_count, is_accepted):
    old = PageProfile(2, "old", [5000, 5001], Pagination(line_ranges=[(1, 1000)]))
    new = PageProfile(3, "new", [3000, 3000, 4000], Pagination(line_ranges=[(1, line_count)]))
    assert (migrate_genres("ab", old, new) is not None) == is_accepted


@pytest.mark.parametrize("seed", range(20))
def test_each_new_page_gets_the_genre_of_its_middle_word(seed):
    generator = random.Random(seed)
    old_counts = generate_counts(generator)
    page_by_word = np.repeat(range(len(old_counts)), old_counts)
    offsets = np.array(
        [0, *sorted(generator.sample(range(1, len(page_by_word)), 170)), len(page_by_word)]
    )
    actual = find_old_pages(old_counts, np.diff(offsets).tolist(), True)
    middles = (offsets[:-1] + offsets[1:]) // 2
    assert all(
        page in page_by_word[max(word - 2, 0) : word + 2]
        for page, word in zip(actual, middles, strict=True)
    )


def test_text_that_is_newly_read_does_not_shift_later_pages():
    old_counts = generate_counts(random.Random(0))
    new_counts = [*old_counts[:50], 300, 310, 320, *old_counts[50:]]
    actual = find_old_pages(old_counts, new_counts, True)
    assert actual[:50] + actual[53:] == list(range(200))
    assert find_old_pages(old_counts, new_counts, False) is None


@pytest.mark.parametrize("change", [lambda count: count + count % 3, lambda count: count // 2])
def test_source_pages_with_corrected_text_keep_their_genres(change):
    old_counts = generate_counts(random.Random(0))
    assert find_old_pages(old_counts, [*map(change, old_counts)], False) == [*range(200)]


def test_genres_follow_pages_that_mets_reorders():
    old_counts, order = list(range(100, 120)), [*range(5), *range(12, 20), *range(5, 12)]
    assert find_old_pages(old_counts, [old_counts[i] for i in order], False) == order


def test_other_books_with_as_many_pages_are_refused():
    generator = random.Random(0)
    for _ in range(50):
        # Both have blank leaves at each end, as most books do.
        first, second = ([0, 0, *generate_counts(generator, 40), 0] for _ in range(2))
        assert find_old_pages(first, second, False) is None
        second[2] += max(sum(first) - sum(second), 0) + sum(first) // 500
        assert find_old_pages(first, second, True) is None
    assert find_old_pages([300] * 60, [300] * 60, False) is None


def test_alto_reading_order_does_not_change_the_fingerprint(tmp_path):
    margin = '<BottomMargin><TextLine><String CONTENT="Foot"/></TextLine></BottomMargin>'
    pages = [build_alto("Body").replace("<Page>", f"<Page>{margin}"), build_alto("End")]
    volume = read_volume(write_directory(tmp_path, number_pages(pages, "{}.xml")))
    assert volume.pages == [b"Body\nFoot\n", b"End\n"]
    assert volume.fingerprint == compute_fingerprint([b"Foot\nBody\n", b"End\n"])
