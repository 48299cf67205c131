"""Zips, tars and directories of page files."""

import io
import lzma
import os
import random
import shutil
import struct
import tarfile
import zipfile

import pytest
from factories.volumes import (
    PAGES,
    build_alto,
    build_mets,
    get_read_error,
    number_pages,
    read_page_texts,
    read_volume,
    write_directory,
    write_file,
    write_tar,
    write_zip,
)

from genremap.core.errors import InputError
from genremap.core.volume import Pagination
from genremap.io.limits import MAX_PAGE_BYTES, MAX_PAGES, MAX_VOLUME_BYTES
from genremap.sources import archives
from genremap.sources.loader import Source, read_content, read_source

AUXILIARY_FILES = {
    "notes.txt": "x",
    "pagedata.txt": "x",
    "notes2.txt": "x",
    "00000000-hathitrust-colophon.txt": "x",
    "39015028036104.txt": "the whole text",
    "mdp.39015028036104.txt": "the whole text",
    "._00000001.txt": b"\0\5",
    "._00000002.txt": b"\0\5",
    "00000001.jp2": b"\0",
    "meta.yml": "x",
}
LAYOUTS = {
    "plain": number_pages(PAGES),
    "no directory": number_pages(PAGES, "{:08}.txt"),
    "unpadded": number_pages(PAGES, "book/{}.txt", range(4)),
    "suffixed": number_pages(PAGES, "book/{:04}_text.txt"),
    "numbered of total": number_pages(PAGES, "book/Page {} of 4.txt"),
    "compressed": number_pages([lzma.compress(p.encode()) for p in PAGES], "book/{:04}.txt.xz"),
    "Windows-1252": number_pages([page.encode("cp1252") for page in PAGES]),
    "UTF-16": number_pages([page.encode("utf-16") for page in PAGES]),
    "shuffled": dict(reversed(number_pages(PAGES).items())),
    "prefixed": number_pages(PAGES, "book/39002002224252_{:06}.txt", range(4)),
    "windows": number_pages(["\ufeff" + p.replace("\n", "\r\n") for p in PAGES], "BOOK/{:08}.TXT"),
    "mac": number_pages(PAGES) | number_pages("abcd", "__MACOSX/book/{:08}.txt"),
    "auxiliary": number_pages(PAGES)
    | {f"book/{name}": content for name, content in AUXILIARY_FILES.items()},
    "coordinates": number_pages([build_alto("other words")] * 4, "book/{:08}.xml")
    | number_pages(PAGES),
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(
    ("write", "name"),
    [(write_zip, "a.ZIP"), (write_tar, "a.tar"), (write_tar, "a.tar.bz2"), (write_directory, "a")],
)
def test_layout_and_container_do_not_change_pages(tmp_path, files, write, name):
    path = write(tmp_path / name, files)
    assert read_page_texts(path) == PAGES
    assert read_volume(path).pagination == Pagination()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_zip_methods(tmp_path, method):
    assert read_page_texts(write_zip(tmp_path / "a.zip", number_pages(PAGES), method)) == PAGES


def test_zip64_with_a_comment_and_a_preamble(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 5)
    path = write_zip(tmp_path / "a.zip", number_pages(PAGES))
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = b"a comment"
    assert b"PK\6\6" in path.read_bytes()
    assert read_page_texts(write_file(path, b"preamble" + path.read_bytes())) == PAGES


def test_page_images_are_not_read(tmp_path):
    files = {"1.jp2": b"IMAGE"} | number_pages(PAGES)
    path = write_zip(tmp_path / "a.zip", files, zipfile.ZIP_STORED)
    assert read_page_texts(write_file(path, path.read_bytes().replace(b"IMAGE", b"BROKE"))) == PAGES


def test_changed_page_fails_its_checksum(tmp_path):
    path = write_zip(tmp_path / "a.zip", number_pages(PAGES), zipfile.ZIP_STORED)
    write_file(path, path.read_bytes().replace(b"dark", b"dank"))
    assert "00000003.txt fails its checksum" in get_read_error(path)


def patch_directory_entry(path, offset, layout, value):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, content.index(b"PK\1\2") + offset, value)
    return write_file(path, bytes(content))


@pytest.mark.parametrize(
    ("offset", "layout", "value", "cause"),
    [
        (8, "<H", 1, "encrypted"),
        (10, "<H", 9, "method 9"),
        (24, "<I", 2, "damaged"),
        (24, "<I", MAX_PAGE_BYTES + 1, "a page has more than 4 MB"),
        (24, "<I", MAX_VOLUME_BYTES + 1, "expands to more than 400 MB"),
    ],
)
def test_zip_is_refused_by_its_directory(tmp_path, offset, layout, value, cause):
    path = write_zip(tmp_path / "a.zip", number_pages(PAGES))
    assert cause in get_read_error(patch_directory_entry(path, offset, layout, value))


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.tar.bz2"])
def test_damage_never_gives_other_text(tmp_path, name):
    path = (write_zip if "zip" in name else write_tar)(tmp_path / name, number_pages(PAGES))
    original, generator, error_count = path.read_bytes(), random.Random(1), 0
    for _ in range(300):
        damaged = bytearray(original)
        damaged[generator.randrange(len(original))] ^= 1 << generator.randrange(8)
        if any(damaged.count(name) == 1 for name in map(str.encode, number_pages(PAGES))):
            continue  # No checksum covers a name in a zip.
        path.write_bytes(damaged)
        try:
            assert read_page_texts(path) == PAGES
        except InputError:
            error_count += 1
    assert error_count > 50


@pytest.mark.parametrize("size", [0, 100, 1024, 1536, 2100, 3584])
def test_truncated_tar_is_refused(tmp_path, size):
    path = write_tar(tmp_path / "a.tar", number_pages(PAGES))
    assert "tar" in get_read_error(write_file(path, path.read_bytes()[:size]))


def test_tar_is_refused_by_the_size_it_claims(tmp_path):
    member = tarfile.TarInfo("1.txt")
    member.size = MAX_VOLUME_BYTES + 1
    assert "400 MB" in get_read_error(write_file(tmp_path / "a.tar.gz", member.tobuf()))


def test_tar_with_a_huge_extended_header_is_refused(tmp_path):
    member = tarfile.TarInfo("1.txt")
    member.size, member.type = MAX_VOLUME_BYTES + 1, tarfile.XHDTYPE
    path = write_file(tmp_path / "a.tar", member.tobuf())
    assert "not a readable tar" in get_read_error(path)
    os.truncate(path, tarfile.BLOCKSIZE + member.size)
    assert "400 MB" in get_read_error(path)


def test_links_in_a_tar_are_not_followed(tmp_path):
    member, buffer = tarfile.TarInfo("1.txt"), io.BytesIO()
    member.type, member.linkname = tarfile.SYMTYPE, "elsewhere.txt"
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(member)
    assert "is a link" in get_read_error(write_file(tmp_path / "a.tar", buffer.getvalue()))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no numbered page files"),
        ({"readme.txt": "Hello " * 999, "1.jp2": "x"}, "no numbered page files"),
        (number_pages(PAGES, "a/{}.txt") | number_pages(PAGES, "b/{}.txt"), "several series"),
        (number_pages(PAGES) | {"book/2.txt": "x"}, "two files for page 2"),
        (number_pages(["word " * 30_000] * 2), "--numbered-files pages or --numbered-files books"),
        (number_pages(["word " * 9999] * 3, "novel{}.txt"), "holds 3 volumes"),
        ({"emma.txt": "a b " * 999, "rob.txt": "c d " * 999, "ode1.txt": "O!"}, "holds 2 volumes"),
        ({"inner.zip": "x"}, "inside another archive"),
        (number_pages([page.encode("utf-16-le") for page in PAGES * 2], "{}.txt"), "byte-order"),
        (number_pages(["<p/>", "<p/>"], "{}.xml"), "1.xml: the content is not ALTO"),
        (number_pages([build_alto("a"), "<p/>"], "{}.xml"), "2.xml: the content is not ALTO"),
        (number_pages([""] * (MAX_PAGES + 1)), "more than 30,000 pages"),
    ],
)
def test_zip_without_one_volume_is_refused(tmp_path, files, cause):
    assert cause in get_read_error(write_zip(tmp_path / "a.zip", files, zipfile.ZIP_STORED))


def test_invalid_zip_is_refused(tmp_path):
    path = write_zip(tmp_path / "a.zip", number_pages(PAGES))
    assert get_read_error(write_file(path, path.read_bytes()[:-40])) == "the zip is truncated"
    assert get_read_error(write_file(path, "<html>Not found</html>")) == "the file is not a zip"
    assert get_read_error(write_file(path, "")) == "the file is empty"
    assert "No such file" in get_read_error(tmp_path / "missing.zip")
    assert "does not end like" in get_read_error(write_file(tmp_path / "a.docx", "x"))


@pytest.mark.parametrize(
    "files",
    [{"emma.txt": "\f".join(PAGES)}, {"1.txt": "\f".join(PAGES)}, {"e.xml": build_alto(*PAGES)}],
)
def test_whole_book_in_a_zip(tmp_path, files):
    assert read_page_texts(write_zip(tmp_path / "a.zip", files | {"README.txt": "Hello"})) == PAGES


@pytest.mark.parametrize("write", [write_zip, write_tar])
def test_unused_members_are_reported(tmp_path, write):
    others = {
        "1.jp2": "x",
        "2.jp2": "x",
        ".DS_Store": "x",
        "meta.yml": "x",
        "tale.txt": "a b " * 999,
    }
    coordinates = number_pages([build_alto("x")] * 4, "book/{:08}.xml")
    path = write(tmp_path / f"a.{write.__name__[-3:]}", number_pages(PAGES) | coordinates | others)
    skipped = []
    assert len(read_source(Source(path, "a"), skipped.append).pages) == 4
    assert {item.reason: item.file_count for item in skipped if item.is_ignored} == {
        "images": 2,
        "hidden files": 1,
        "duplicate page files": 4,
    }
    listed_paths = [item.path for item in skipped if not item.is_ignored]
    assert listed_paths == [path / "meta.yml", path / "tale.txt"]


def test_large_zip_is_read_without_preloading(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_MAX_PRELOADED_BYTES", 0)
    assert read_page_texts(write_zip(tmp_path / "a.zip", number_pages(PAGES))) == PAGES


def test_archive_is_read_from_memory(tmp_path):
    path = write_zip(tmp_path / "a.zip", number_pages(PAGES))
    assert read_content("a.zip", path.read_bytes()) == read_volume(path)


def test_sequence_follows_gaps_except_for_hathitrust(tmp_path):
    files = number_pages(PAGES, "{:0>8}.txt", ["1", "2", "00000002a", "10"])
    volume = read_volume(write_zip(tmp_path / "a.zip", files))
    assert [page.decode() for page in volume.pages] == PAGES
    assert volume.pagination.sequence == [1, 2, 2, 10]
    assert read_volume(write_zip(tmp_path / "mdp.1.zip", files)).pagination.sequence is None


@pytest.mark.parametrize(("write", "name"), [(write_zip, "a.zip"), (write_directory, "a")])
@pytest.mark.parametrize("stems", [["1", "3", "2", "4"], ["x", "k", "q", "b"]])
def test_mets_gives_page_order_and_record(tmp_path, write, name, stems):
    locations = [f"scans/{stem}.txt" for stem in stems]
    mets = build_mets("local", ["i", "ii", "1", "2"], locations, title="The Ferry")
    files = dict(zip(locations, PAGES, strict=True)) | {"mets.xml": mets}
    volume = read_volume(write(tmp_path / name, files))
    assert [page.decode() for page in volume.pages] == PAGES
    assert (volume.id, volume.record.title) == ("a", "The Ferry")
    assert volume.pagination == Pagination([1, 2, 3, 4], ["i", "ii", "1", "2"])


def test_mets_order_attribute_overrides_document_order(tmp_path):
    mets = build_mets("x", "abcd").replace('ORDER="1"', 'ORDER="9"')
    mets = mets.replace('<m:fptr FILEID="T2"/>', '<m:fptr><m:area FILEID="T2"/></m:fptr>')
    path = write_zip(tmp_path / "a.zip", number_pages(PAGES) | {"mets.xml": mets})
    assert read_page_texts(path) == [*PAGES[1:], PAGES[0]]
    assert read_volume(path).pagination == Pagination([2, 3, 4, 9], list("bcda"))


def test_mets_that_lists_only_images_numbers_the_pages(tmp_path):
    mets = build_mets("x", "abcde", [f"https://example.org/{n:08}.jp2" for n in range(1, 6)])
    files = number_pages(PAGES, numbers=[1, 2, 4, 5]) | {"mets.xml": mets}
    assert read_volume(write_zip(tmp_path / "a.zip", files)).pagination.printed == list("abde")


def test_damaged_mets_fails_its_volume(tmp_path):
    files = number_pages(PAGES, "{}.txt") | {"mets.xml": build_mets("x", "abcd")[:-9]}
    assert "mets.xml: the XML is truncated" in get_read_error(write_directory(tmp_path, files))


def test_mets_gives_the_namespace_and_page_numbers(tmp_path):
    mets = build_mets("uc2.ark:/13960/t1", ["", "ii", "1", "2"])
    write_file(tmp_path / "a" / "ark+=13960=t1.mets.xml", mets)
    beside = write_zip(tmp_path / "a" / "ark+=13960=t1.zip", number_pages(PAGES, numbers=range(4)))
    inside = write_zip(tmp_path / "t1.zip", number_pages(PAGES) | {"book/t1.mets.xml": mets})
    for volume in map(read_volume, [beside, inside]):
        assert volume.id == "uc2.ark+=13960=t1"
        assert volume.pagination == Pagination([1, 2, 3, 4], ["", "ii", "1", "2"])


def test_mets_may_list_pages_that_the_zip_lacks(tmp_path):
    path = write_zip(tmp_path / "1.zip", number_pages(PAGES, numbers=[1, 2, 4, 5]))
    write_file(tmp_path / "1.mets.xml", build_mets("mdp.1", "abcde"))
    assert read_volume(path).pagination == Pagination([1, 2, 4, 5], list("abde"))
    write_file(tmp_path / "1.mets.xml", build_mets("mdp.1", "ab"))
    assert get_read_error(path) == "1.mets.xml does not list the page file book/00000004.txt"


def test_real_zips_are_read_as_zipfile_reads_them(data):
    for path in (data / "hathi-zips").iterdir():
        with zipfile.ZipFile(path) as archive:
            names = sorted(name for name in archive.namelist() if name[-5].isdigit())
            expected = [archive.read(name) for name in names if name.endswith(".txt")]
        assert read_volume(path).pages == [page.replace(b"\r\n", b"\n") for page in expected]


def test_real_mets_outside_its_pairtree(data, tmp_path):
    for path in (data / "pairtree" / "mdp").rglob("*.*"):
        shutil.copy(path, tmp_path)
    volume = read_volume(tmp_path)
    assert volume.id == "mdp.39015080308300"
    assert volume.pagination.sequence == list(range(1, 133))
    assert volume.pagination.printed[:3] == ["", "", "1"]
