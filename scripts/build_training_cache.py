"""Turn clones of public repositories into page counts and labels that `genremap train` reads.

    python scripts/build_training_cache.py CLONES OUTPUT [--volumes FILE] [--jobs N]

`--volumes` lists the books, with their labels and their repository, commit and path. The default
is the list that the shipped model was trained on. CLONES holds a clone of each repository, bare or
not, as OWNER/NAME or OWNER+NAME; if one is missing, the commands to clone it are printed. A clone
that lacks the listed commit is read at HEAD.

OUTPUT/train and OUTPUT/dev each get a .pg.npz file per book, and a labels.tsv. Extracted Features
are counted as they are. TEI, EPUB and text are first rendered as the OCR of a printed book.
Catalogue flags are left out, because the labels derive from the same catalogue fields. A second
run counts only the books that are missing.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from joblib import Parallel, delayed

import genremap
from genremap.extraction.extractor import extract_counts
from genremap.io.outputs import write_bytes_atomically
from genremap.io.table_reader import Row, read_table
from genremap.io.table_writer import write_table
from genremap.layout.text_structure import parse_text
from genremap.readers.epub import parse_epub
from genremap.readers.page_counts import encode_binary_counts
from genremap.readers.tei import parse_tei
from genremap.training.pages.markup_targets import convert_markup, render_for_training
from genremap.training.pages.page_targets import format_targets

DEFAULT_VOLUMES = Path(__file__).with_name("training_volumes.tsv.gz")
PARSERS = {"tei": parse_tei, "epub": parse_epub, "txt": parse_text}
LABEL_COLUMNS = ("htid", "genre", "poem_sequences", "page_labels", "author", "collection", "year")


def find_clone(clones: Path, repository: str) -> Path | None:
    """Return the git directory of `repository`, which is given as OWNER/NAME."""
    for name in (repository, repository.replace("/", "+")):
        for pattern in ("HEAD", ".git/HEAD", "*/HEAD", "*/.git/HEAD"):
            if head := next((clones / name).glob(pattern), None):
                return head.parent
    return None


def read_blob(git_directory: Path, commit: str, path: str) -> bytes:
    """Return the file at `commit`, or at HEAD if the clone lacks that commit."""
    for revision in (commit, "HEAD"):
        command = ["git", "--git-dir", git_directory, "cat-file", "blob", f"{revision}:{path}"]
        if not (result := subprocess.run(command, capture_output=True)).returncode:
            return result.stdout
    raise genremap.GenremapError(result.stderr.decode().strip())


def count_volume(row: Row, git_directory: Path) -> tuple[bytes, str]:
    """Return the book's .pg.npz content, and its page labels if its markup gives them."""
    content = read_blob(git_directory, row["commit"], row["path"])
    if row["format"] == "ef":
        with TemporaryDirectory() as directory:
            (path := Path(directory, Path(row["path"]).name)).write_bytes(content)
            return encode_binary_counts(genremap.extract(path)), ""
    document = PARSERS[row["format"]](content)
    book = render_for_training(document, row["id"], int(row["year"]) if row["year"] else None)
    if row["format"] != "tei":
        return encode_binary_counts(extract_counts(book.volume)), ""
    counts, targets = convert_markup(book, row["prose_genre"] or None)
    return encode_binary_counts(counts), format_targets(targets)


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
    page_labels = labels_path.read_text() if is_tei else ""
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
    clones = {name: find_clone(arguments.clones, name) for name in {r["repository"] for r in rows}}
    if missing := sorted(name for name, directory in clones.items() if not directory):
        commands = (
            f"git clone --bare https://github.com/{name} {arguments.clones / name}"
            for name in missing
        )
        sys.exit("These repositories are missing:\n" + "\n".join(commands))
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
