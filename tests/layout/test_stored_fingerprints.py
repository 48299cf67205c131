"""Maps and labels of release 0.1.0 still match sources that are now read differently."""

from factories.volumes import (
    PAGES,
    build_alto,
    build_mets,
    number_pages,
    read_volume,
    write_directory,
    write_file,
)

from genremap.core.volume import compute_fingerprint
from genremap.layout.cutting import restore_stored_pages


def test_alto_reading_order_does_not_change_the_fingerprint(tmp_path):
    margin = '<BottomMargin><TextLine><String CONTENT="Foot"/></TextLine></BottomMargin>'
    pages = [build_alto("Body").replace("<Page>", f"<Page>{margin}"), build_alto("End")]
    volume = read_volume(write_directory(tmp_path, number_pages(pages, "{}.xml")))
    assert volume.pages == [b"Body\nFoot\n", b"End\n"]
    assert volume.fingerprint == compute_fingerprint([b"Foot\nBody\n", b"End\n"])


def test_pages_that_mets_reorders_are_restored_to_file_order(tmp_path):
    mets = build_mets("book", "1234", ["9.txt", "11.txt", "8.txt", "10.txt"])
    files = number_pages(PAGES, "{}.txt", range(8, 12)) | {"mets.xml": mets}
    volume, expected = read_volume(write_directory(tmp_path, files)), [*map(str.encode, PAGES)]
    assert volume.pages == [expected[index] for index in (1, 3, 0, 2)]
    restored = restore_stored_pages(volume, compute_fingerprint(expected))
    assert (restored.pages, restored.fingerprint) == (expected, compute_fingerprint(expected))


def test_windows_1252_text_is_restored_with_its_accents(tmp_path):
    line = "Thérèse came home.\n"
    for separator, pages in [("\f", [line * 3, line * 2]), ("", [line * 40, line * 40, line])]:
        path = write_file(tmp_path / "book.txt", separator.join(pages).encode("cp1252"))
        fingerprint = compute_fingerprint(page.encode("cp1252") for page in pages)
        restored = restore_stored_pages(read_volume(path), fingerprint)
        assert (restored.pages, restored.fingerprint) == ([*map(str.encode, pages)], fingerprint)
