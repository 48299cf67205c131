"""Run the docs' `sh` and `python` blocks and the examples, with the installed genremap.

    python tests/run_doc_examples.py [PAGE...]

Each page runs in a new directory, with books and labels derived from the sample volume. Blocks
marked `console` are not run: they need other data, a network or a cluster, or repeat another page.
"""

import gzip
import re
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from factories import titles, volumes

from genremap.titles.training_config import TrainingConfig

ROOT = Path(__file__).resolve().parent.parent
CODE_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)
INSTALLATION_COMMAND = re.compile(r"\b(pip|pytest|venv)\b")  # .ci/run covers these.


def create_example_data(directory):
    shutil.copytree(ROOT / "examples", directory / "examples")
    sample = directory / "examples/sample.miscellany.zip"
    with zipfile.ZipFile(sample) as archive:
        pages = [archive.read(name).decode() for name in archive.namelist()]
    codes = sample.with_suffix(".map").read_text().split()[1::2]
    label_directories = [("labels", "first", "second")] * 3 + [("test-labels", "third")]
    for book, names in enumerate(label_directories):
        # Each book is mostly of one genre, so that its confidence is high.
        main_pages = [page for page, code in enumerate(codes) if code == ("fic", "lyr")[book % 2]]
        indices = sorted([*range(len(pages)), *main_pages * (12 + book)])
        files = volumes.number_pages([pages[index] for index in indices])
        volumes.write_zip(directory / f"books/test.{book}.zip", files)
        labels = "".join(f"{page}\t{codes[index]}\n" for page, index in enumerate(indices))
        for name in names:
            volumes.write_file(directory / name / f"test.{book}.map", labels)
    rows = "".join(f"test.{book},Miscellany {book},182{book}\n" for book in range(4))
    for name in ("catalogue.csv", "workset.csv"):
        volumes.write_file(directory / name, "htid,title,year\n" + rows)
    hathifile = "\t".join(["test.0", "allow", *[""] * 9, "Miscellany", *[""] * 14])
    (directory / "hathi_full.txt.gz").write_bytes(gzip.compress(hathifile.encode()))
    volumes.write_directory(directory / "emma", volumes.number_pages(pages, "{}.txt"))
    volumes.write_file(directory / "emma_djvu.xml", volumes.build_djvu(*pages))
    features = volumes.build_extracted_features(pages)
    volumes.write_json(directory / "features/mdp.1.json.bz2", features)
    titles.write_table(
        directory / "train.csv", titles.create_labelled_rows(titles.TRAINING_TEMPLATES)
    )
    titles.write_table(directory / "test.csv", titles.create_labelled_rows(titles.DEV_TEMPLATES))
    # A directory with the default encoder's name takes precedence over the model hub.
    titles.write_encoder(directory / TrainingConfig.encoder)


def run_review_server(arguments, directory):
    """Request the start page, interrupt the server, and fill in any audit sample."""
    command = [*arguments, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as server:
        try:
            urlopen(server.stdout.readline().split()[-1]).read()
        finally:
            server.send_signal(signal.SIGINT)
    if "--audit" in arguments:
        table = directory / arguments[arguments.index("--audit") + 1] / "sample.csv"
        header, *rows = titles.read_rows(table)
        for row in rows:
            row[header.index("true_genre")] = "yes"
        titles.write_table(table, rows, header)


def run_command(arguments, directory):
    process = subprocess.run(arguments, cwd=directory, capture_output=True, text=True)
    if process.returncode:
        message = f"Failed in {directory.name}: {shlex.join(arguments)}"
        raise SystemExit(f"{message}\n{process.stdout}{process.stderr}")


def run_code_blocks(page, data_directory):
    directory = shutil.copytree(data_directory, data_directory.with_name(page.stem))
    if page.suffix == ".py":
        return run_command([sys.executable, f"examples/{page.name}"], directory)
    script = ""
    for language, block in CODE_BLOCK.findall(page.read_text()):
        if language == "python":
            script += block
            continue
        for line in re.split(r"\n|&&", block):
            arguments = shlex.split(line.strip().removeprefix("uv run "), comments=True)
            if arguments[:2] == ["genremap", "review"]:
                run_review_server(arguments, directory)
            elif arguments and not INSTALLATION_COMMAND.search(shlex.join(arguments)):
                run_command(arguments, directory)
    if script:
        run_command([sys.executable, "-c", script], directory)


if __name__ == "__main__":
    # A background job ignores SIGINT, and the servers that it must interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    all_pages = [*ROOT.glob("docs/*.md"), ROOT / "README.md", *ROOT.glob("examples/*.py")]
    pages = [Path(page) for page in sys.argv[1:]] or all_pages
    with TemporaryDirectory() as temporary_directory, ThreadPoolExecutor(2) as pool:
        create_example_data(data_directory := Path(temporary_directory, "data"))
        list(pool.map(run_code_blocks, pages, [data_directory] * len(pages)))
    print(f"Ran {len(pages)} pages and examples")
