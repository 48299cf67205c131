"""Searching directories for volumes, and accounting for the other files."""

import os
import pickle
import subprocess
import sys
import tracemalloc

import pytest
from factories.volumes import (
    PAGES,
    build_alto,
    build_djvu,
    build_extracted_features,
    build_mets,
    build_page_xml,
    find_skip_reasons,
    find_volume_ids,
    get_read_error,
    number_pages,
    read_page_texts,
    read_volume,
    write_directory,
    write_file,
    write_json,
    write_tar,
    write_zip,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import genremap
from genremap.core.errors import GenremapError
from genremap.core.ids import clean_id, get_pairtree_directory, get_stubbytree_directory
from genremap.io.limits import MAX_DIRECTORY_DEPTH
from genremap.sources.discovery import SearchOptions, list_directory, select_directory_pages
from genremap.sources.loader import Skipped, Source, discover_inputs, find_sources, read_source

PAGED_BOOK = "\f".join(PAGES)
LINE = "A line of a book that has no page breaks.\n"
POEM, CHAPTER, NOVEL = LINE * 14, LINE * 300, LINE * 2000
ALTO_PAGES = list(map(build_alto, PAGES))
HATHI_IDS = ["loc.ark:/13960/t1", "mdp.39015", "miun.afa1.0001.001", "uc1.$b650839"]
LIBRARY_IDS = ["mdp.1", "both", "tale", "mdp.3", "Emma, vol. 2", "mdp.2", "short", "counted"]


@pytest.fixture
def library(tmp_path):
    root = tmp_path / "library"
    write_zip(root / "mdp.1.zip", number_pages(PAGES))
    write_tar(root / "more" / "Emma, vol. 2.tar.gz", number_pages(PAGES))
    write_json(root / "more" / "renamed.json", build_extracted_features(PAGES, volume_id="mdp.2"))
    write_directory(root / "mdp.3", number_pages(PAGES, "{}.txt") | {"whole.txt": NOVEL})
    write_directory(root / "both", number_pages(PAGES, "txt/{}.txt"))
    write_directory(root / "both", number_pages(ALTO_PAGES, "alto/{}.xml"))
    write_file(root / "novels" / "short.txt", NOVEL[:3000])
    write_directory(root / "ia", {"tale_djvu.txt": NOVEL, "tale_djvu.xml": build_djvu(*PAGES)})
    write_file(root / "counted.pg.tsv", "0\tthe\t1\n")
    return root


def count_routine_skips(path):
    counts = {}
    for item in discover_inputs([path]):
        if isinstance(item, Skipped) and item.is_ignored:
            counts[item.reason] = counts.get(item.reason, 0) + item.file_count
    return counts


def test_each_volume_is_found_once(library):
    assert find_volume_ids(library) == LIBRARY_IDS
    assert find_volume_ids(library / "mdp.3", library / "both" / "alto") == ["mdp.3", "both"]
    assert find_skip_reasons(library) == {
        "ia/tale_djvu.txt": "the book is read from tale_djvu.xml",
        "mdp.3/whole.txt": "the book is read from the page files beside it",
    }
    assert count_routine_skips(library) == {"duplicate page files": 4}
    for source in find_sources([library]):
        assert read_source(pickle.loads(pickle.dumps(source))).id == source.id


def test_other_files_are_skipped_with_a_reason(tmp_path):
    files = {
        "README.txt": (NOVEL, "auxiliary"),
        "LICENSE.txt": (NOVEL, "auxiliary"),
        "shopping.txt": ("A short note\n", "shorter than 1,800 bytes"),
        "ids.txt": ("mdp.39015028036104\n" * 999, "list or a table"),
        "hathi_full_20250101.txt.gz": ("mdp.1\tallow\tA title\n" * 999, "list or a table"),
        "thesis.docx": ("x", "does not end like"),
        "mdp.1.json": ('{"title": "Metadata alone"}', "not Extracted Features"),
        "records/1.xml": ("<record/>", "not ALTO"),
        "records/2.xml": ("<record/>", "not ALTO"),
        "records/mets.xml": (build_mets("x", "ab"), "no page files"),
        "lost_marc.xml": ("<record/>", "no volume of the same name"),
    }
    write_directory(tmp_path, {name: content for name, (content, _) in files.items()})
    ignored = ["._a.zip", ".hidden/mdp.9.zip", "__MACOSX/mdp.9.zip", "1.JPG", "failures.tsv"]
    write_directory(tmp_path, dict.fromkeys(ignored, "x"))
    (tmp_path / "records" / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.txt")
    expected = {name: reason for name, (_, reason) in files.items()}
    expected |= {"records/loop": "above it", "pipe.txt": "not a regular file"}
    reasons = find_skip_reasons(tmp_path)
    assert reasons.keys() == expected.keys()
    assert all(expected[name] in reasons[name] for name in expected)
    assert count_routine_skips(tmp_path) == {"hidden files": 3, "images": 1, "genremap outputs": 1}
    assert find_volume_ids(tmp_path) == []


def test_titles_that_resemble_auxiliary_names_are_books(tmp_path):
    titles = ["Licence and Liberty", "Manifest Destiny", "Read Me a Story"]
    write_directory(tmp_path, {f"{title}.txt": NOVEL for title in titles})
    assert find_volume_ids(tmp_path) == titles


@pytest.mark.parametrize(
    ("template", "numbers", "text"),
    [
        ("pg{}.txt", [101, 102, 103], POEM),
        ("{}.txt", [11, 84, 1342], NOVEL),
        ("{}-0.txt", [11, 84, 1342], NOVEL),
        ("{}.txt", [1, 2, 3], PAGED_BOOK),
        ("{}.txt", [1, 2, 3], "The Project Gutenberg eBook of Emma\n" + NOVEL),
        ("sonnet{}.txt", [1, 2, 3], POEM),
        ("vol_{}.txt", [1, 2, 3], NOVEL),
        ("austen{}.txt", [1811, 1813, 1815], NOVEL),
        ("1850-01-{:02}.txt", [1, 2, 3], POEM),
        ("mdp.{}.txt", [39015000000001, 39015000000002], ""),
        ("miun.a1,0001,{:03}.txt", [1, 2], NOVEL),
        ("{}.xml", [1, 2], build_alto(*PAGES)),
        ("emma ({}).txt", [1, 2], NOVEL),
    ],
    ids=range(13),
)
def test_numbered_books_are_not_merged(tmp_path, template, numbers, text):
    files = number_pages([text] * len(numbers), template, numbers) | {"emma.txt": NOVEL}
    sources = find_sources([write_directory(tmp_path, files)])
    assert sorted(source.path.name for source in sources) == sorted(files)


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{}.txt", POEM),
        ("{:04}_text.txt", POEM),
        ("ferry_{}.txt", POEM),
        ("other_{}.txt", POEM + "and she went to the\n"),
        ("page{}.txt", CHAPTER),
        ("Chapter {0} - The Title.txt", CHAPTER),
        ("chapter{}.txt", PAGED_BOOK),
    ],
    ids=range(7),
)
def test_numbered_parts_are_not_split(tmp_path, template, text):
    texts = [f"Part {number}.\n{text}" for number in range(1, 12)]
    directory = write_directory(tmp_path / "ferry", number_pages(texts, template))
    pages = read_page_texts(directory)
    assert " ".join(pages).split() == " ".join(texts).split()
    assert max(map(len, pages)) < 4000
    assert (
        read_page_texts(write_zip(tmp_path / "ferry.zip", number_pages(texts, template))) == pages
    )


@pytest.mark.parametrize(
    ("template", "text"),
    [("{:02}.txt", NOVEL), ("emma{}.txt", CHAPTER), ("keats{}.txt", POEM)],
    ids=range(3),
)
def test_ambiguous_series_is_settled_by_option_or_ids(tmp_path, template, text):
    files = number_pages([text] * 3, template)
    directory = write_directory(tmp_path / "texts", files)
    stems = [name.removesuffix(".txt") for name in files]
    assert "use --numbered-files pages or --numbered-files books" in get_read_error(directory)
    assert find_volume_ids(directory, numbered_files="books") == stems
    assert find_volume_ids(directory, requested_ids={stems[1]}) == stems
    for options in ({"numbered_files": "pages"}, {"requested_ids": {"texts"}}):
        assert " ".join(read_page_texts(directory, **options)).split() == text.split() * 3


def test_several_series_are_settled_by_option_or_ids(tmp_path):
    files = number_pages(PAGES, "b10_{:03}.txt") | number_pages(PAGES[::-1], "b9_{:03}.txt")
    write_directory(tmp_path, files)
    assert "use --numbered-files series" in get_read_error(tmp_path)
    assert read_page_texts(tmp_path, numbered_files="pages") == PAGES[::-1] + PAGES
    for options in ({"numbered_files": "series"}, {"requested_ids": {"b9"}}):
        volumes = map(read_source, find_sources([tmp_path], **options))
        first_pages = {volume.id: volume.get_text(0) for volume in volumes}
        assert first_pages == {"b9": PAGES[-1], "b10": PAGES[0]}


def test_chapters_with_roman_numerals_are_ordered(tmp_path):
    texts = [f"Text {number}.\n" for number in range(4)]
    files = number_pages(texts, "Chapter {}.txt", ["IV", "V - Home", "IX", "XL"])
    assert read_page_texts(write_directory(tmp_path, files)) == texts


def test_page_outside_the_series_is_not_a_book(tmp_path):
    files = number_pages(PAGES, "emma-{:03}.txt") | {"emma-002 copy.txt": POEM * 5, "emma.pdf": "x"}
    assert read_page_texts(write_directory(tmp_path, files)) == PAGES
    assert find_skip_reasons(tmp_path) == {
        "emma-002 copy.txt": "the file is not in the series of pages beside it",
        "emma.pdf": "the book is read from the page files beside it",
    }


def test_unpacked_epub_is_one_failure(tmp_path):
    files = dict.fromkeys(
        ["mimetype", "META-INF/container.xml", "OEBPS/a.txt", "OEBPS/b.txt"], NOVEL
    )
    assert "unpacked EPUB" in get_read_error(write_directory(tmp_path, files))


def test_unknown_mode_is_refused(tmp_path):
    with pytest.raises(GenremapError, match="pages, series, books"):
        find_volume_ids(tmp_path, numbered_files="chapters")


def test_books_beside_page_files_are_found(tmp_path):
    files = number_pages(PAGES, "c/{}.txt") | {"c/emma.txt": NOVEL, "c/cover.txt": "A cover\n"}
    files |= number_pages("xy", "c/notes{}.txt")
    assert find_volume_ids(write_directory(tmp_path, files)) == ["c", "emma"]
    assert set(find_skip_reasons(tmp_path)) == {"c/cover.txt", "c/notes1.txt", "c/notes2.txt"}


@pytest.mark.parametrize("has_mets", [True, False])
def test_national_library_of_scotland_layout(tmp_path, has_mets):
    files = number_pages(ALTO_PAGES, "alto/{}.34.xml", range(70000100, 70000152, 13))
    if has_mets:
        files["70000001-mets.xml"] = build_mets("70000001", "abcd", list(files))
    write_directory(tmp_path / "70000001", files | {"image/70000100.3.jpg": "x"})
    assert (find_volume_ids(tmp_path), read_page_texts(tmp_path)) == (["70000001"], PAGES)
    assert find_skip_reasons(tmp_path) == {}


def test_chronicling_america_layouts(tmp_path):
    pages = [f"Page {number}\n" for number in range(1, 12)]
    alto_pages = list(map(build_alto, pages))
    files = number_pages(pages, "seq-{}/ocr.txt") | number_pages(alto_pages, "seq-{}/ocr.xml")
    write_directory(tmp_path / "sn00000001/1900/01/31/ed-1", files)
    write_directory(tmp_path / "sn00000002/1900-01-31/ed-1", files)
    files = number_pages(alto_pages, "{:04}.xml", range(520, 531))
    mets = build_mets("x", range(11), [f"./{name}" for name in files])
    mets = mets.replace('TYPE="page"', 'TYPE="np:page"').replace(" ORDER=", " N=")
    write_directory(
        tmp_path / "sn00000003/0000000001A/1900013101", files | {"1900013101.xml": mets}
    )
    volumes = list(map(read_source, find_sources([tmp_path])))
    assert [volume.id for volume in volumes] == [
        "sn00000001_1900-01-31_ed-1",
        "sn00000002_1900-01-31_ed-1",
        "sn00000003_1900013101",
    ]
    assert all([page.decode() for page in volume.pages] == pages for volume in volumes)
    assert find_skip_reasons(tmp_path) == {}


@pytest.mark.parametrize("has_mets", [True, False])
def test_ocr_d_layout(tmp_path, has_mets):
    regions = number_pages([build_page_xml("")] * 4, "OCR-D-SEG/OCR-D-SEG_{:04}.xml")
    texts = number_pages(list(map(build_page_xml, PAGES)), "OCR-D-OCR/OCR-D-OCR_{:04}.xml")
    mets = {"mets.xml": build_mets("x", "abcd", list(texts))} if has_mets else {}
    for name in "ab":
        write_directory(tmp_path / name, regions | texts | mets)
    assert find_volume_ids(tmp_path) == ["a", "b"]
    assert read_page_texts(tmp_path / "a") == PAGES


def test_each_mets_file_in_a_directory_is_a_volume(tmp_path):
    for name, pages in {"first": PAGES, "second": PAGES[::-1]}.items():
        files = number_pages(pages, name + "_{:04}.txt")
        write_directory(tmp_path, files | {f"{name}_mets.xml": build_mets("", "abcd", list(files))})
    volumes = map(read_source, find_sources([tmp_path]))
    first_pages = {volume.id: volume.get_text(0) for volume in volumes}
    assert first_pages == {"first": PAGES[0], "second": PAGES[-1]}


def test_marc_record_beside_a_book_is_part_of_it(tmp_path):
    field = '<datafield tag="245"><subfield code="a">The Ferry</subfield></datafield>'
    write_file(tmp_path / "ferry_djvu.xml", build_djvu(*PAGES))
    sidecar = write_file(tmp_path / "ferry_marc.xml", f"<record>{field}</record>")
    assert (read_volume(tmp_path).record.title, find_skip_reasons(tmp_path)) == ("The Ferry", {})
    write_file(sidecar, "<record>")
    skipped = []
    assert read_source(next(find_sources([tmp_path])), skipped.append).record.title == ""
    assert [item.path for item in skipped] == [sidecar]


FILE_NAMES = st.builds(
    "{}{}{}{}".format,
    st.sampled_from(["", "", "txt/", "alto/", "sub/", "seq-1/", "seq-2/"]),
    st.sampled_from(["", "", "page", "pg", "emma_", "novel", "."]),
    st.sampled_from(["1", "2", "3", "0004", "2a", "90000001", "1.34", "2.34", "ocr", "notes"]),
    st.sampled_from([".txt", ".txt", ".xml", ".zip", ".jp2", ".yml"]),
)


@settings(max_examples=60)
@given(
    st.dictionaries(FILE_NAMES, st.integers(0, 3), min_size=5, max_size=25),
    st.sampled_from([None, "pages", "series", "books"]),
)
def test_every_file_is_accounted_for_once(tmp_path_factory, variants, numbered_files):
    texts, markup = ["", POEM, CHAPTER, PAGED_BOOK], [*ALTO_PAGES[:2], build_alto(*PAGES), "<p/>"]
    files = {name: (markup if "xml" in name else texts)[index] for name, index in variants.items()}
    root = write_directory(tmp_path_factory.mktemp("tree"), files)
    file_count, directories = 0, set()
    for item in discover_inputs([root], numbered_files=numbered_files):
        if isinstance(item, Skipped):
            file_count += item.file_count
        elif item.path.is_dir():
            directories.add(item.path)
        else:
            file_count += 1
    for directory in directories:
        options = SearchOptions(numbered_files=numbered_files)
        selection = select_directory_pages(list_directory(directory).tree, options)
        file_count += sum(len(volume.names) for volume in selection.volumes)
    assert file_count == len(files)


def test_damaged_volumes_are_sources(tmp_path):
    write_directory(tmp_path, dict.fromkeys(["a.zip", "b.json.bz2", "mdp.3.json", "mdp.4.txt"], ""))
    (tmp_path / "link.txt").symlink_to(tmp_path / "missing")
    assert find_volume_ids(tmp_path) == ["a", "b", "link", "mdp.3", "mdp.4"]


def test_directory_below_the_depth_limit_is_a_failure(tmp_path):
    directory = tmp_path
    for _ in range(600):
        (directory := directory / "d").mkdir()
    assert f"more than {MAX_DIRECTORY_DEPTH} levels" in get_read_error(tmp_path)


def test_own_outputs_are_not_read_again(library, run):
    run("classify", library, "-o", library / "maps", "--jobs", 1)
    run("extract", library, "-o", library / "a", "--jobs", 1)
    corpus = {"manifest.json": "{}", "maps.tar.gz": "", "texts/mdp.1.txt": PAGED_BOOK}
    write_directory(library / "corpus", corpus)
    sources = list(find_sources([library]))
    assert list(dict.fromkeys(source.id for source in sources)) == LIBRARY_IDS
    assert {source.id for source in sources if source.path.suffix == ".tsv"} == {"counted"}
    assert len(find_volume_ids(library / "a")) == len(LIBRARY_IDS)
    assert set(find_skip_reasons(library)) == {"ia/tale_djvu.txt", "mdp.3/whole.txt"}


def test_two_archives_with_one_id_are_both_found(tmp_path):
    write_zip(tmp_path / "a.zip", number_pages(PAGES))
    write_tar(tmp_path / "a.tar", number_pages(PAGES[1:]))
    assert find_volume_ids(tmp_path) == ["a", "a"]


@pytest.mark.parametrize("layout", ["pairtree", "hand-made", "features", "stubbytree"])
def test_requested_ids_are_found_without_a_full_walk(tmp_path, monkeypatch, layout):
    other_ids = [f"{namespace}.{n}00x" for namespace in ("mdp", "hvd") for n in range(10, 40)]
    for volume_id in [*HATHI_IDS, *other_ids]:
        directory = tmp_path / get_pairtree_directory(volume_id)
        if layout in ("pairtree", "hand-made"):
            parent = directory if layout == "pairtree" else directory.parent
            write_zip(parent / f"{directory.name}.zip", number_pages(PAGES))
        else:
            if layout == "stubbytree":
                directory = tmp_path / get_stubbytree_directory(volume_id)
            features = build_extracted_features(["x"], volume_id=volume_id)
            write_json(directory / f"{clean_id(volume_id)}.json.bz2", features)
    assert len(find_volume_ids(tmp_path)) == 64

    scanned_paths, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: scanned_paths.append(path) or scandir(path))
    expected = set(map(clean_id, HATHI_IDS))
    assert expected <= set(find_volume_ids(tmp_path, requested_ids={"mdp.404", *expected}))
    assert len(scanned_paths) < 25


def test_search_retains_nothing_for_each_volume(tmp_path):
    for index in range(1500):
        write_file(tmp_path / str(index // 50) / f"mdp.{index}.zip", "")
    items = discover_inputs([tmp_path])
    assert isinstance(next(items), Source)
    tracemalloc.start()
    try:
        assert sum(1 for _ in zip(range(1400), items, strict=False)) == 1400
        retained_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert retained_bytes < 1400 * 50


def test_search_imports_no_heavy_library():
    libraries = "{'numba', 'pandas', 'sklearn', 'lxml', 'pymarc'}"
    code = f"import sys, genremap.sources.loader; assert not {libraries} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture(scope="module")
def real_maps(data):
    names = ("alto", "extracted-features", "other-text", "pairtree")
    sources = find_sources([data / name for name in names])
    return [genremap.classify(read_source(source)) for source in sources]


@pytest.mark.parametrize(
    ("name", "genre"),
    [
        *[(name, "dra") for name in ("t3gx4xs5p", "t6737fd9d", "000004287971", "000004929574")],
        *[(name, "poe") for name in ("t6833qv00", "000304491")],
        *[(name, "non") for name in ("39015063872017", "002560018")],
        *[(name, "fic") for name in ("hwrevu", "t72v2t63s", "074811310", "028036104", "herbert")],
        ("003529078", "fic"),
    ],
)
def test_main_genres_of_real_volumes(real_maps, name, genre):
    results = {(each.main_genre, each.out_of_scope) for each in real_maps if name in each.id}
    assert results == {(genre, None)}


def test_real_volumes_in_other_languages(real_maps):
    assert len(real_maps) == 29
    namespaces = {each.id.split(".")[0] for each in real_maps if each.out_of_scope}
    assert {"keio", "umn"} <= namespaces


def test_directories_named_pages_take_the_id_of_their_parent(tmp_path):
    first, second = (
        write_directory(tmp_path / name / "pages", number_pages(PAGES, "{}.txt")) for name in "ab"
    )
    assert find_volume_ids(tmp_path) == find_volume_ids(first, second) == ["a", "b"]
    assert read_volume(first.parent).id == "a"
    assert read_volume(first).id == "pages"
