"""Turn clones of public repositories into page counts and labels that `genremap train` reads.

    python scripts/build_training_cache.py CLONES OUTPUT [--volumes FILE] [--jobs N]

`--volumes` lists the books, with their labels and their repository, commit and path. The default
is the list that the shipped model was trained on. CLONES holds a clone of each repository, bare or
not, as OWNER/NAME or OWNER+NAME; if one is missing, the commands to clone it are printed. A clone
that lacks the listed commit is read at HEAD.

Each split gets a directory in OUTPUT, with a .pg.npz file per book and a labels.tsv. Extracted
Features and ALTO are counted as they are. TEI is first rendered as the OCR of a printed book, and
so are two in three EPUBs and texts: the rest keep the pages that users' files get. Catalogue flags
are left out, because the labels derive from the same catalogue fields. A second run counts only
the books that are missing.
"""

import argparse
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import genremap
from genremap.core.counts import PageCounts
from genremap.extraction.extractor import extract_counts
from genremap.io.outputs import write_bytes_atomically
from genremap.io.table_reader import Row, read_table
from genremap.io.table_writer import write_table
from genremap.layout.text_structure import parse_text
from genremap.readers.epub import parse_epub
from genremap.readers.page_counts import encode_binary_counts
from genremap.readers.tei import parse_tei
from genremap.sources.loader import Content, read_content
from genremap.training.pages.markup_targets import convert_markup, render_for_training
from genremap.training.pages.page_targets import format_targets

DEFAULT_VOLUMES = Path(__file__).with_name("training_volumes.tsv.gz")
PARSERS = {"tei": parse_tei, "epub": parse_epub, "txt": parse_text}
LABEL_COLUMNS = ("htid", "genre", "poem_sequences", "page_labels", "author", "collection", "year")


def find_clones(clones: Path, repositories: set[str]) -> dict[str, Path]:
    """Return the git directory of each OWNER/NAME, or exit with the commands that clone them."""
    git_directories = {
        repository: head.parent
        for repository in repositories
        for name in (repository, repository.replace("/", "+"))
        for pattern in ("*/.git/HEAD", "*/HEAD", ".git/HEAD", "HEAD")
        for head in (clones / name).glob(pattern)
        if (head.parent / "objects").is_dir()
    }
    if missing := sorted(repositories - git_directories.keys()):
        commands = (f"git clone --bare https://github.com/{n} {clones / n}" for n in missing)
        sys.exit("These repositories are missing:\n" + "\n".join(commands))
    return git_directories


def run_git(git_directory: Path, *arguments: str) -> bytes:
    """Return the output of a git command."""
    result = subprocess.run(["git", "--git-dir", git_directory, *arguments], capture_output=True)
    if result.returncode:
        raise genremap.GenremapError(result.stderr.decode().strip())
    return result.stdout


def read_blob(git_directory: Path, commit: str, path: str) -> bytes:
    """Return the file at `commit`, or at HEAD if the clone lacks that commit."""
    try:
        return run_git(git_directory, "cat-file", "blob", f"{commit}:{path}")
    except genremap.GenremapError:
        return run_git(git_directory, "cat-file", "blob", f"HEAD:{path}")


def read_listed_file(row: Row, git_directory: Path) -> Content:
    """Read the file in `row` as `genremap classify` would. ALTO is a directory of page files."""
    name = Path(row["path"]).name
    if row["format"] == "alto":
        tree = f"{row['commit']}:{row['path']}"
        return read_content("pages.tar", run_git(git_directory, "archive", tree))
    return read_content(name, read_blob(git_directory, row["commit"], row["path"]))


def count_volume(row: Row, git_directory: Path) -> tuple[bytes, str]:
    """Return the book's .pg.npz content, and its page labels if its markup gives them."""
    is_unrendered = row["format"] in ("txt", "epub") and zlib.crc32(row["id"].encode()) % 3 == 0
    if is_unrendered or row["format"] not in PARSERS:
        counts = extract_counts(read_listed_file(row, git_directory))
        return encode_binary_counts(drop_known_pages(counts)), ""
    document = PARSERS[row["format"]](read_blob(git_directory, row["commit"], row["path"]))
    book = render_for_training(document, row["id"], int(row["year"]) if row["year"] else None)
    if row["format"] != "tei":
        return encode_binary_counts(extract_counts(book.volume)), ""
    counts, targets = convert_markup(book, row["prose_genre"] or None)
    return encode_binary_counts(counts), format_targets(targets)


def drop_known_pages(counts: PageCounts) -> PageCounts:
    """Return `counts` without Project Gutenberg's boilerplate, which the network never sees."""
    if not counts.known_genres:
        return counts
    pages = np.setdiff1d(np.arange(len(counts)), list(counts.known_genres))
    return PageCounts(counts.id, counts.words[pages], counts.structure[pages], counts.fingerprint)


def cache_volume(row: Row, git_directory: Path, output_directory: Path) -> tuple[str, ...] | None:
    """Write the book's counts unless they exist, and return its row of labels.tsv."""
    counts_path = output_directory / row["split"] / f"{row['id']}.pg.npz"
    # The name has the prose genre, so that a corrected label is applied on the next run.
    labels_path = output_directory / ".markup" / f"{row['id']}.{row['prose_genre']}"
    is_tei = row["format"] == "tei"
    if not counts_path.exists() or (is_tei and not labels_path.exists()):
        try:
            content, page_labels = count_volume(row, git_directory)
        except genremap.GenremapError as error:
            print(f"Skipped {row['id']}: {error}", file=sys.stderr)
            return None
        write_bytes_atomically(counts_path, content)
        if is_tei:
            write_bytes_atomically(labels_path, page_labels.encode())
    page_labels = labels_path.read_text() if is_tei else row["page_labels"]
    labels = row["genre"], row["poem_sequences"], page_labels
    return row["id"], *labels, row["group"], row["collection"], row["year"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clones", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--volumes", type=Path, default=DEFAULT_VOLUMES)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()

    rows = list(read_table(arguments.volumes, ("id", "split", "format", "repository", "path")))
    clones = find_clones(arguments.clones, {row["repository"] for row in rows})
    for split in sorted({row["split"] for row in rows}):
        label_rows = Parallel(arguments.jobs)(
            delayed(cache_volume)(row, clones[row["repository"]], arguments.output)
            for row in rows
            if row["split"] == split
        )
        cached_rows = [row for row in label_rows if row]
        write_table(
            arguments.output / split / "labels.tsv", LABEL_COLUMNS, cached_rows, output_format=None
        )
        print(f"{arguments.output / split}: {len(cached_rows):,} of {len(label_rows):,} books")


if __name__ == "__main__":
    main()
