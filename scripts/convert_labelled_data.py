"""Turn the magazines and the aligned OCR in DATA into page counts and labels for `genremap train`.

    python scripts/convert_labelled_data.py DATA CLONES OUTPUT

DATA is laid out as in docs/accuracy.md, and CLONES and OUTPUT are those of build_training_cache.py.
OUTPUT/train gets a subdirectory for each of three sets:

- `magazines`: each issue of DATA and of magazine_items.tsv, as genremap reads it, and rendered as
  OCR in several styles;
- `aligned-ocr`: books whose labels say exactly where the body starts and ends;
- `volume-labelled`: the other books with one label each, except those of aligned-ocr's dev split.

benchmarks/mixed_volumes.py scores the dev splits with the functions of this script.
"""

import argparse
import lzma
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from build_training_cache import drop_known_pages, find_clones, read_blob

from genremap.core.counts import PageCounts
from genremap.core.document import Division, Document
from genremap.core.genres import GENRES
from genremap.extraction.extractor import extract_counts
from genremap.io.outputs import write_bytes_atomically
from genremap.io.table_reader import Row, read_table
from genremap.io.table_writer import write_table
from genremap.io.text_decoding import decode_text
from genremap.layout.gutenberg import find_boilerplate
from genremap.layout.text_structure import infer_structure, parse_paragraphs
from genremap.readers.page_counts import encode_binary_counts
from genremap.sources.loader import read_content
from genremap.training.pages.dataset import load_labelled_volumes
from genremap.training.pages.page_targets import format_targets, get_genre_mask
from genremap.training.synthesis.rendering import render_document

ITEM_LIST = Path(__file__).with_name("magazine_items.tsv")
# An item's code -> the genres that its pages may have. Paratext items include prefaces and notes.
ITEM_GENRES = {
    "non": ("non", "bio"),
    "fic": ("fic",),
    "poe": ("poe",),
    "dra": ("dra",),
    "para": ("front", "back", "ads", "non"),
    "?": GENRES,
}
LINE_ROLES = ("body", "verse", "heading", "footnote", "furniture", "paratext", "?")
LABEL_COLUMNS = ("htid", "genre", "page_labels", "author", "collection")
RENDERING_COUNT = 3
MIN_ITEM_FRACTION = 0.3  # of a page's words, for the item's genre to be allowed
MIN_BODY_WORDS = 10

type ConvertedVolume = tuple[PageCounts, str, str, str]  # counts, genre, page labels and author


class LabelledPages(NamedTuple):
    """A volume, and the words that each of its pages has in each category of its labels."""

    counts: PageCounts
    word_counts: np.ndarray  # pages x ITEM_GENRES or LINE_ROLES
    row: Row


def iter_issues(data: Path, split: str) -> Iterator[tuple[list[Row], str]]:
    """Yield the items and the text of each magazine issue."""
    rows = read_table(data / "magazines/items.tsv", ("id", "split", "first_line", "genre"))
    for issue_id, items in groupby(rows, lambda row: row["id"]):
        if (items := list(items))[0]["split"] == split:
            content = lzma.decompress((data / f"magazines/{issue_id}.txt.xz").read_bytes())
            yield items, decode_text(content)


def iter_listed_issues(clones: Path) -> Iterator[tuple[list[Row], str]]:
    """Yield the items and the text of each issue in ITEM_LIST, whose first row names its file."""
    rows = list(read_table(ITEM_LIST, ("id", "first_line", "genre", "repository")))
    git_directories = find_clones(clones, {row["repository"] for row in rows if row["repository"]})
    for _, items in groupby(rows, lambda row: row["id"]):
        first = (items := list(items))[0]
        content = read_blob(git_directories[first["repository"]], first["commit"], first["path"])
        yield items, decode_text(content)


def read_issue(items: list[Row], text: str) -> LabelledPages:
    """Return an issue with the pages that genremap cuts it into."""
    volume = read_content(f"{items[0]['id']}.txt", text.encode())
    line_word_counts = np.array([len(line.split()) for line in text.split("\n")])
    starts = [int(item["first_line"]) for item in items]
    codes = [list(ITEM_GENRES).index(item["genre"]) for item in items]
    line_codes = np.repeat(codes, np.diff([*starts, len(line_word_counts)]))
    word_counts = []
    for (first, last), page in zip(volume.pagination.line_ranges, volume.pages, strict=True):
        lines = slice(first - 1, last)
        totals = np.bincount(line_codes[lines], line_word_counts[lines], len(ITEM_GENRES))
        # One long source line may be cut into several pages.
        word_counts.append(totals * len(page.split()) / max(totals.sum(), 1))
    return LabelledPages(extract_counts(volume), np.array(word_counts), items[0])


def render_issue(items: list[Row], text: str, style_index: int) -> LabelledPages:
    """Return an issue as the OCR of a printed one, in which items follow on without a break."""
    lines = text.split("\n")
    for start, end in find_boilerplate(text):
        first, last = text.count("\n", 0, start), text.count("\n", 0, end)
        lines[first : last + 1] = [""] * (last + 1 - first)
    blocks, codes = [], []
    bounds = pairwise([*(int(item["first_line"]) for item in items), len(lines)])
    for item, (start, end) in zip(items, bounds, strict=True):
        item_text = "\n".join(lines[start:end]).replace("\r", "")
        item_blocks = infer_structure(list(parse_paragraphs(item_text, Division())))
        blocks += [block._replace(division=Division()) for block in item_blocks]
        codes += [list(ITEM_GENRES).index(item["genre"])] * len(item_blocks)
    volume_id = f"{items[0]['id']}-{style_index}"
    rng = np.random.default_rng(list(volume_id.encode()))
    book = render_document(Document(blocks), rng, volume_id, year=int(items[0]["year"]))
    pages = np.repeat(np.arange(len(book.volume.pages)), np.diff(book.page_offsets))
    is_text = book.block_indices >= 0
    lengths = np.zeros((len(book.volume.pages), len(ITEM_GENRES)))
    line_codes = np.take(codes, book.block_indices[is_text])
    np.add.at(lengths, (pages[is_text], line_codes), book.line_lengths[is_text])
    counts = extract_counts(book.volume)
    fractions = lengths / np.maximum(lengths.sum(axis=1, keepdims=True), 1)
    return LabelledPages(counts, fractions * counts.page_word_counts[:, None], items[0])


def compute_item_targets(word_counts: np.ndarray) -> np.ndarray:
    """Allow on each page the genres of the items that hold much of it."""
    is_present = word_counts >= MIN_ITEM_FRACTION * word_counts.sum(axis=1, keepdims=True)
    targets = is_present @ np.array([get_genre_mask(*genres) for genres in ITEM_GENRES.values()])
    return targets | ~targets.any(axis=1, keepdims=True)


def iter_aligned_books(data: Path, clones: Path, split: str) -> Iterator[LabelledPages]:
    """Yield each book of real OCR whose lines have roles."""
    rows = list(read_table(data / "aligned-ocr/books.tsv", ("id", "split", "repository")))
    git_directories = find_clones(clones, {row["repository"] for row in rows})
    for row in rows:
        if row["split"] != split:
            continue
        content = read_blob(git_directories[row["repository"]], row["commit"], row["path"])
        volume = read_content(f"{row['id']}.tar", content)
        page_lines = [page.split(b"\n") for page in volume.pages]
        word_counts = np.zeros((len(page_lines), len(LINE_ROLES)))
        for line in read_table(data / f"aligned-ocr/lines/{row['id']}.tsv.gz", ("page", "role")):
            page = int(line["page"])
            word_count = len(page_lines[page][int(line["line"])].split())
            word_counts[page, LINE_ROLES.index(line["role"])] += word_count
        yield LabelledPages(extract_counts(volume), word_counts, row)


def compute_body_targets(word_counts: np.ndarray, genre: str) -> np.ndarray:
    """Give the body's pages `genre`, and deny fiction to the pages outside the body."""
    words = dict(zip(LINE_ROLES, word_counts.T, strict=True))
    is_body = words["body"] >= MIN_BODY_WORDS
    first, last = np.flatnonzero(words["body"] + words["verse"])[[0, -1]]
    targets = np.ones((len(word_counts), len(GENRES)), bool)
    targets[:first] = get_genre_mask("front", "ads", "non", "bio", "poe")
    targets[last + 1 :] = get_genre_mask("back", "ads", "non", "bio", "poe")
    targets[is_body] = get_genre_mask(*(["fic"] if genre == "fic" else ["non", "bio"]))
    targets[is_body & (words["verse"] > words["body"]), GENRES.index("poe")] = True
    return targets


def write_volumes(directory: Path, volumes: Iterator[ConvertedVolume]) -> None:
    """Write each volume's counts, and a table of its genre, page labels and author."""
    rows = []
    for counts, *labels in volumes:
        write_bytes_atomically(directory / f"{counts.id}.pg.npz", encode_binary_counts(counts))
        rows.append((counts.id, *labels, directory.name))
    write_table(directory / "labels.tsv", LABEL_COLUMNS, rows, output_format=None)
    print(f"{directory}: {len(rows):,} volumes")


def convert_magazines(data: Path, clones: Path) -> Iterator[ConvertedVolume]:
    for items, text in (*iter_issues(data, "train"), *iter_listed_issues(clones)):
        renderings = (render_issue(items, text, index) for index in range(RENDERING_COUNT))
        for counts, word_counts, row in (read_issue(items, text), *renderings):
            targets = compute_item_targets(np.delete(word_counts, list(counts.known_genres), 0))
            yield drop_known_pages(counts), "", format_targets(targets), row["magazine"]


def convert_aligned_books(data: Path, clones: Path) -> Iterator[ConvertedVolume]:
    for counts, word_counts, row in iter_aligned_books(data, clones, "train"):
        targets = compute_body_targets(word_counts, row["genre"])
        yield counts, row["genre"], format_targets(targets), row["group"]


def convert_volume_labels(data: Path) -> Iterator[ConvertedVolume]:
    aligned_ids = {row["id"] for row in read_table(data / "aligned-ocr/books.tsv", ("id",))}
    for volume in load_labelled_volumes(data / "volume-labelled"):
        if volume.id not in aligned_ids:
            yield volume.counts.to_dense(), volume.main_genre, "", volume.author


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("data", "clones", "output"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    data, directory = arguments.data, arguments.output / "train"
    write_volumes(directory / "magazines", convert_magazines(data, arguments.clones))
    write_volumes(directory / "aligned-ocr", convert_aligned_books(data, arguments.clones))
    write_volumes(directory / "volume-labelled", convert_volume_labels(data))


if __name__ == "__main__":
    main()
