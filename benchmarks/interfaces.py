"""Time every command and public function, on a usual input and on one ten times the size.

    python benchmarks/interfaces.py DATA [SECTION]... [--no-commands]

The sections are formats, volumes, maps, download, training, networks and titles. Figures are CPU
seconds with one job. A command includes its start-up, and a function is timed after a first call.
Where start-up is a small part, only the command is timed, which includes its public function.
"""

import argparse
import os
import subprocess
import sys
import threading
from dataclasses import replace
from functools import cache, partial
from html import escape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import pandas as pd
from threadpoolctl import threadpool_limits

import genremap
from genremap import titles
from genremap.core.ids import clean_id, get_stubbytree_directory
from genremap.sources.loader import find_sources, read_source

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from factories import books as book_factory
from factories import volumes as factory
from factories.titles import write_encoder

_OUTPUT_COUNTER = count()


def create_output_path(suffix=""):
    return Path(f"out{next(_OUTPUT_COUNTER)}{suffix}")


def measure_cpu_seconds(function, *arguments):
    start = sum(os.times()[:4])
    function(*arguments)
    return sum(os.times()[:4]) - start


def run_command(command_line):
    """Run genremap, replacing each word NEW or NEW.EXTENSION with an unused path."""
    words = [
        create_output_path(word[3:]) if word.startswith("NEW") else word
        for word in command_line.split()
    ]
    result = subprocess.run([sys.executable, "-m", "genremap", *words], capture_output=True)
    if result.returncode:
        sys.exit(f"genremap {command_line} failed: {result.stderr.decode()}")


class TimingTable:
    """Prints a Markdown table with a command and a function in each row, at two sizes."""

    def __init__(self, unit, size, with_commands):
        self.sizes, self._with_commands = (size, 10 * size), with_commands
        print(
            f"\n| {unit} | Command, {size:,} | {10 * size:,} | Python, {size:,} | {10 * size:,} |"
        )
        print("|---|---:|---:|---:|---:|")

    def add_row(self, name, command_line=None, function=None, warm_up=True):
        """`{0}` in `command_line` is the size, which is also the argument of `function`."""
        cells = ["", ""]
        if command_line and (self._with_commands or not function):
            commands = map(command_line.format, self.sizes)
            cells = [f"{measure_cpu_seconds(run_command, command):.1f}" for command in commands]
        if function and warm_up:
            function(self.sizes[0])
        cells += [f"{measure_cpu_seconds(function, n):.2f}" if function else "" for n in self.sizes]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def format_paragraphs(page, page_break):
    return page_break + book_factory.build_html_paragraphs(escape(page))


def build_pdf(pages):
    removed_characters = str.maketrans("", "", "()\\")
    return book_factory.build_pdf(
        [page.encode("ascii", "ignore").decode().translate(removed_characters) for page in pages]
    )


# For each format: the extension, the function that writes a file, and the content for some pages.
FORMATS = {
    "a zip": (".zip", factory.write_zip, factory.number_pages),
    "a tar": (".tar.gz", factory.write_tar, factory.number_pages),
    "a directory": ("", factory.write_directory, partial(factory.number_pages, name="{}.txt")),
    "a text with form feeds": (".txt", factory.write_file, "\f".join),
    "a text with no breaks": (".txt", factory.write_file, "\n".join),
    "ALTO": (".xml", factory.write_file, lambda pages: factory.build_alto(*pages)),
    "hOCR": (".hocr", factory.write_file, lambda pages: factory.build_hocr(*pages)),
    "DjVu XML": (".xml", factory.write_file, lambda pages: factory.build_djvu(*pages)),
    "PAGE XML": (
        "",
        factory.write_directory,
        lambda pages: factory.number_pages([*map(factory.build_page_xml, pages)], "{}.xml"),
    ),
    "Extracted Features": (".json.bz2", factory.write_json, factory.build_extracted_features),
    "TEI": (
        ".xml",
        factory.write_file,
        lambda pages: book_factory.build_tei("".join(format_paragraphs(p, "<pb/>") for p in pages)),
    ),
    "EPUB": (
        ".epub",
        factory.write_file,
        lambda pages: book_factory.build_epub([format_paragraphs(page, "") for page in pages]),
    ),
    "HTML": (
        ".html",
        factory.write_file,
        lambda pages: "".join(["<html>", *(format_paragraphs(page, "") for page in pages)]),
    ),
    "PDF": (".pdf", factory.write_file, build_pdf),
}


def benchmark_formats(data, create_table):
    volumes = map(read_source, find_sources([data / "other-text"]))
    texts = [volume.get_text(page) for volume in volumes for page in range(len(volume.pages))]
    texts = ["".join(filter(lambda c: c >= " " or c == "\n", text)) for text in texts]
    table, patterns = create_table("Pages of one volume", 200), {}
    for name, (suffix, write, build) in FORMATS.items():
        patterns[name] = pattern = f"{create_output_path()}-{{0}}/book{suffix}"
        for size in table.sizes:
            write(Path(pattern.format(size)), build(list(islice(cycle(texts), size))))
    book = patterns["a zip"]
    for size in table.sizes:
        genremap.extract_all(book.format(size), f"counts{size}", jobs=1)
    for name, path in (patterns | {"page counts": "counts{0}/book.pg.tsv"}).items():
        table.add_row(
            f"`classify` {name}",
            f"classify {path} -j 1",
            lambda n, path=path: genremap.classify(path.format(n)),
        )
    table.add_row("`extract`", None, lambda n: genremap.extract(book.format(n)).to_frame())
    table.add_row("`classify_lines`", None, lambda n: genremap.classify_lines(book.format(n)))
    table.add_row(
        "`explain`", f"explain {book} --page 50", lambda n: genremap.explain(book.format(n), 50)
    )
    table.add_row("`explain_model` (no input)", "explain", lambda _: genremap.explain_model())


@cache
def copy_books(data, size):
    """Write zips to booksSIZE, their maps to mapsSIZE, and their genres to tagsSIZE.csv."""
    labels = pd.read_csv(data / "volume-labelled/labels.tsv", sep="\t")
    labels = labels.sample(size, random_state=1).assign(htid=lambda rows: rows.htid.map(clean_id))
    labels.assign(tags=labels.genre).to_csv(f"tags{size}.csv", index=False)
    sources = {source.id: source for source in find_sources([data / "volume-labelled"])}
    for volume_id in labels.htid:
        pages = read_source(sources[volume_id]).pages
        factory.write_zip(Path(f"books{size}/{volume_id}.zip"), factory.number_pages(pages))
    genremap.classify_all(f"books{size}", f"maps{size}", jobs=1)


def open_review(size):
    with genremap.review_server(f"books{size}", create_output_path(), port=0) as url:
        urlopen(url).read()


def benchmark_volumes(data, create_table):
    table = create_table("Volumes", 10)
    for size in table.sizes:
        copy_books(data, size)
    for name, command_line in {
        "classify": "classify books{0} -o NEW",
        "extract": "extract books{0} -o NEW",
        "lines": "lines books{0} -o NEW.parquet",
        "corpus --sources --matrix": (
            "corpus maps{0} --genre fiction --sources books{0} --matrix -o corpus{0}"
        ),
        "tags train": "tags train tags{0}.csv books{0} -o tags{0}.model",
        "tags predict": "tags predict books{0} --model tags{0}.model -o NEW.csv",
    }.items():
        table.add_row(f"`{name}`", f"{command_line} -j 1")
    table.add_row("`classify_each`", None, lambda n: [*genremap.classify_each(f"books{n}", jobs=1)])
    table.add_row(
        "`read_document_term_matrix`",
        None,
        lambda n: genremap.read_document_term_matrix(f"corpus{n}"),
    )
    table.add_row("`review`, to its first page", None, open_review)


def format_labels(genres):
    return "".join(f"{page}\t{genre}\n" for page, genre in enumerate(genres))


def benchmark_maps(data, create_table):
    table = create_table("Maps", 50)
    copy_books(data, table.sizes[0])
    originals = list(genremap.read_maps(f"maps{table.sizes[0]}"))
    for size in table.sizes:
        for index, original in enumerate(islice(cycle(originals), size)):
            volume = replace(original, id=f"copy.{index}", fingerprint=str(index), trained_on=False)
            volume.save(f"copies{size}/{volume.id}.json")
            labels = format_labels(volume.genres)
            for annotator in "ab":
                factory.write_file(Path(f"{annotator}{size}/{volume.id}.map"), labels)
        genremap.build_corpus(f"copies{size}", "fiction", f"audited{size}", sample=3 * size)
        sample = pd.read_csv(path := f"audited{size}/sample.csv")
        sample.assign(true_genre="fiction").to_csv(path, index=False)
    table.add_row(
        "`read_maps`", None, lambda n: [m.to_frame() for m in genremap.read_maps(f"copies{n}")]
    )
    table.add_row(
        "`table`", "table copies{0} -o NEW.csv", lambda n: genremap.read_volume_table(f"copies{n}")
    )
    table.add_row(
        "`corpus`",
        "corpus copies{0} --genre fiction -o NEW",
        lambda n: genremap.build_corpus(f"copies{n}", "fiction", create_output_path()),
    )
    table.add_row(
        "`report`",
        "report copies{0} -o NEW.html",
        lambda n: genremap.write_report(f"copies{n}", create_output_path(".html")),
    )
    table.add_row("`audit`", "audit audited{0}", lambda n: genremap.audit(f"audited{n}"))
    table.add_row(
        "`score`", "score copies{0} a{0}", lambda n: genremap.score(f"copies{n}", f"a{n}")
    )
    table.add_row(
        "`merge-labels`",
        "merge-labels a{0} b{0} -o NEW",
        lambda n: genremap.merge_labels([f"a{n}", f"b{n}"], create_output_path()),
    )


class QuietFileHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def benchmark_download(data, create_table):
    """Fetch one real file under many ids from a loopback server, with no delay."""
    table = create_table("Ids", 10)
    content = (data / "extracted-features/1.5/hvd.hwrevu.json.bz2").read_bytes()
    for size in table.sizes:
        ids = [f"ab.{number}" for number in range(1000, 1000 + size)]
        Path(f"ids{size}.txt").write_text("\n".join(ids))
        for volume_id in ids:
            (directory := "served" / get_stubbytree_directory(volume_id)).mkdir(0o777, True, True)
            (directory / f"{volume_id}.json.bz2").write_bytes(content)
    os.environ["no_proxy"] = "127.0.0.1"
    handler = partial(QuietFileHandler, directory="served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        table.add_row(
            "`download`",
            f"download ids{{0}}.txt -o NEW --delay 0 --base-url {url}",
            lambda n: genremap.download_volumes(
                f"ids{n}.txt", create_output_path(), base_url=url, delay=0
            ),
        )
        server.shutdown()


def link_training_data(data, sizes):
    for size in sizes:
        (directory := Path(f"training{size}")).mkdir()
        for labels in sorted(data.glob("training/genremaps/*"))[:size]:
            for path in (labels, *data.glob(f"training/pagefeatures/{labels.stem}.*")):
                (directory / path.name).symlink_to(path)


def fit_estimator(recipe, size):
    volumes = sorted(Path(f"training{size}").glob("*.pg.tsv*"))
    label_paths = (path.with_name(path.name.partition(".pg.")[0] + ".map") for path in volumes)
    labels = [path.read_text().split()[1::2] for path in label_paths]
    genremap.PageGenreClassifier(recipe, jobs=1).fit(volumes, labels).score(volumes, labels)


def benchmark_training(data, create_table):
    table = create_table("Labelled volumes, `paper` recipe, 2 folds", 5)
    link_training_data(data, table.sizes)
    options = "training{0} --recipe paper --folds 2 -j 1"
    table.add_row("`train`", f"train {options} -o NEW")
    table.add_row("`cross-validate --html`", f"cross-validate {options} --html NEW.html")
    table.add_row("`PageGenreClassifier`, fit and score", None, partial(fit_estimator, "paper"))


def benchmark_networks(data, create_table):
    table = create_table("Labelled volumes, networks", 2)
    link_training_data(data, table.sizes)
    # `train` repeats this fit once for each fold.
    fit_networks = partial(fit_estimator, "context")
    table.add_row("`PageGenreClassifier`, fit and score", None, fit_networks, warm_up=False)
    # Adapting refuses the volumes that a model was trained on, so it gets altered copies.
    sources = list(find_sources([data / "volume-labelled"]))
    for size in table.sizes:
        for index, source in enumerate(sources[:size]):
            pages = factory.number_pages(read_source(source).pages[1:])
            genres = genremap.classify(
                factory.write_zip(Path(f"new{size}/{index}x.zip"), pages)
            ).genres
            factory.write_file(Path(f"labels{size}/{index}x.map"), format_labels(genres))
        genremap.write_lines(f"new{size}", f"lines{size}.csv", jobs=1)
        lines = pd.read_csv(f"lines{size}.csv")
        lines[lines.page.between(20, 24)].to_csv(f"line-labels{size}.csv", index=False)
    table.add_row(
        "`train --start-from`, 2 folds",
        "train labels{0} new{0} --start-from context --folds 2 -j 1 -o NEW",
    )
    table.add_row(
        "`train-lines --steps 20`",
        "train-lines new{0} --labels line-labels{0}.csv --steps 20 -o NEW",
    )


def benchmark_titles(data, create_table):
    table, rows = create_table("Titles", 1000), pd.read_csv(data / "titles/train.csv.gz")
    for size in table.sizes:
        rows[:size].to_csv(f"titles{size}.csv", index=False)
        rows[:size].assign(title=rows.title + " 2").to_csv(f"others{size}.csv", index=False)
    table.add_row(
        "`titles predict`",
        "titles predict titles{0}.csv -o NEW.csv",
        lambda n: titles.predict(rows.title[:n]),
    )
    table.add_row(
        "`titles evaluate`",
        "titles evaluate others{0}.csv",
        lambda n: titles.evaluate(f"others{n}.csv"),
    )
    table.add_row("`titles distil`", "titles distil titles{0}.csv -o NEW")
    table.add_row(
        "`TitleClassifier.fit`",
        None,
        lambda n: titles.TitleClassifier().fit(rows.title[:n], rows.category[:n]),
    )
    write_encoder(Path("encoder"))
    table.add_row(
        "`titles train`, 1 epoch of a 1-layer encoder",
        "titles train titles{0}.csv --encoder encoder --epochs 1 -j 1 -o NEW",
    )


SECTIONS = {
    "formats": benchmark_formats,
    "volumes": benchmark_volumes,
    "maps": benchmark_maps,
    "download": benchmark_download,
    "training": benchmark_training,
    "networks": benchmark_networks,
    "titles": benchmark_titles,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).absolute())
    parser.add_argument("sections", nargs="*", choices=SECTIONS)
    parser.add_argument("--no-commands", action="store_true", help="where a function is timed too")
    arguments = parser.parse_args()
    table_factory = partial(TimingTable, with_commands=not arguments.no_commands)
    with TemporaryDirectory() as temporary_directory, threadpool_limits(1):
        os.chdir(temporary_directory)
        for section in arguments.sections or SECTIONS:
            SECTIONS[section](arguments.data, table_factory)
