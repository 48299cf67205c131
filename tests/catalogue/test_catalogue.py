"""Catalogue records, lists of ids, and the tables that hold them."""

import datetime
import json
import re
from pathlib import Path

import openpyxl
import pandas as pd
import pymarc
import pytest
from factories.volumes import write_file, write_json

from genremap.catalogue.id_lists import normalize_ids, read_id_list
from genremap.catalogue.id_matching import match_ids
from genremap.catalogue.lookup import look_up_records, match_catalogues
from genremap.core.errors import Failure, GenremapError, InputError
from genremap.core.messages import InputWarning
from genremap.core.numerals import infer_year, parse_year
from genremap.core.volume import Record
from genremap.io.table_reader import read_table

ARK, CLEAN_ARK = "loc.ark:/13960/t1", "loc.ark+=13960=t1"


def build_marc(form="f", record_type="am", **extra_fields):
    fixed = f"901025s1882    enk           000 {form}aeng d"
    record = pymarc.Record(leader=f"00000n{record_type} a2200000   4500", force_utf8=True)
    record.add_field(pymarc.Field("001", data="000000042"), pymarc.Field("008", data=fixed))
    fields = {
        "035": {"a": "(OCoLC)ocm00123"},
        "050": {"a": "PR1", "b": ".A2"},
        "100": {"a": "Brontë, Anne,", "d": "1820-1849."},
        "245": {"a": "Agnes Grey :", "b": "a novel /", "c": "by Acton Bell."},
        "260": {"c": "1882."},
        "650": {"a": "Governesses", "v": "Drama."},
        "655": {"a": "Tragedies.", "2": "gsafd"},
        "974": {"u": ARK, "z": "v.2"},
    }
    for tag, parts in (fields | extra_fields).items():
        subfields = [pymarc.Subfield(*part) for part in parts.items()]
        record.add_field(pymarc.Field(tag, subfields=subfields))
    return record


def convert_to_xml(record):
    return pymarc.record_to_xml(record, namespace=True).decode()


def build_bib_api_reply(**record):
    items = [{"htid": ARK, "fromRecord": "000000042", "enumcron": "v.2"}]
    return json.dumps({"records": {"000000042": record}, "items": items})


def read_record(path, volume_id=CLEAN_ARK):
    return look_up_records([path], {volume_id})[volume_id]


MARC_FILES = {
    "a.mrc": build_marc().as_marc() + b"\n",
    "a.xml": convert_to_xml(build_marc()),
    "old.xml.gz": convert_to_xml(build_marc(**{"974": {"a": ARK, "c": "v.2"}})),
    "oai.xml": f"<OAI><record><metadata>{convert_to_xml(build_marc())}</metadata></record></OAI>",
    "prefixed.xml": '<m:collection xmlns:m="http://www.loc.gov/MARC21/slim">'
    + re.sub("<(/?)", r"<\1m:", convert_to_xml(build_marc()))
    + "</m:collection>",
    "utf16.xml": convert_to_xml(build_marc()).encode("utf-16"),
    "record.json": build_marc().as_json(indent=1),
    "array.json": f"[{build_marc().as_json()}]",
    "lines.json.gz": f"{build_marc(**{'974': {'u': 'mdp.2'}}).as_json()}\n{build_marc().as_json()}",
    "multi.json": '{"htid:mdp.2": {"records": [], "items": []}, "oclc:123": '
    + build_bib_api_reply(**{"marc-xml": convert_to_xml(build_marc())})
    + "}",
    "a.json": build_bib_api_reply(**{"marc-xml": convert_to_xml(build_marc())}),
}


@pytest.mark.parametrize("name", MARC_FILES)
def test_marc_serializations_give_the_same_record(tmp_path, name):
    assert read_record(write_file(tmp_path / name, MARC_FILES[name])) == Record(
        "Agnes Grey : a novel",
        "Brontë, Anne",
        1882,
        frozenset({"Novel", "Autobiography", "Tragedies"}),
        language="eng",
        recordid="000000042",
        oclc="123",
        locnum="PR1 .A2",
        datetype="s",
        startdate="1882",
        imprintdate="1882",
        place="enk",
        enumcron="v.2",
    )


def test_only_books_have_a_literary_form(tmp_path):
    assert read_record(
        write_file(tmp_path / "a", build_marc(record_type="as").as_marc())
    ).genre_tags == {"Tragedies"}
    assert (
        "UnknownGenre"
        in read_record(write_file(tmp_path / "a", build_marc("|").as_marc())).genre_tags
    )


def test_marc_record_matches_by_control_number(tmp_path):
    assert (
        read_record(write_file(tmp_path / "a", build_marc().as_marc()), "000000042").inferred_date
        == 1882
    )


def test_later_catalogue_overrides_field_by_field(tmp_path):
    brief = write_file(
        tmp_path / "a.json", build_bib_api_reply(titles=["Brief"], publishDates=["1850"])
    )
    record = look_up_records(
        [write_file(tmp_path / "b", build_marc().as_marc()), brief], {CLEAN_ARK}
    )
    assert [(r.title, r.inferred_date, r.place) for r in record.values()] == [
        ("Brief", 1850, "enk")
    ]


@pytest.mark.parametrize(
    ("fields", "year"),
    [
        (("1882", "    ", "s"), 1882),
        (("188u",), 1880),
        (("18uu",), 0),
        (("9999",), 0),
        (("1850", "1875", "m"), 1850),
        (("1850", "1876", "m"), 0),
        (("1850", "9999", "c"), 0),
        (("1900", "1890", "t"), 1890),
        (("1900", "1790", "r"), 1900),
        (("1800", "", "s", "[18--]"), 0),
    ],
)
def test_inferred_dates(fields, year):
    assert infer_year(*fields) == year


@pytest.mark.parametrize(
    "date",
    [
        *("1880", "1880.0", "1,880", "c1880.", "[188-?]", "188u", "5/1/1880", "18800301"),
        *("no. 123-5, 1880", "no. 1234 (1880)", "1880-12-31", "1880-99", "1880–1905", "1880-"),
    ],
)
def test_free_text_dates(date):
    assert parse_year(date) == 1880


@pytest.mark.parametrize(
    "date", ["1850-1900", "1850 to 1876", "1801-95", "[18--]", "n.d.", "43831"]
)
def test_unknown_dates_and_long_ranges_are_zero(date):
    assert parse_year(date) == 0


def test_hathifile(tmp_path):
    def build_row(volume_id, title):
        cells = [volume_id, "allow", "pd", "000000042", "v.1", *[""] * 6, title, *[""] * 4, "1850"]
        return "\t".join([*cells, "enk", "eng", *[""] * 6, "An Author"]) + "\n"

    text = build_row("mdp.1", '"Unclosed') + build_row(ARK, '"Quoted" title') + "mdp.2\tdeny\tic\n"
    records = look_up_records([write_file(tmp_path / "full.txt.gz", text)], {CLEAN_ARK, "mdp.2"})
    assert records.keys() == {CLEAN_ARK, "mdp.2"}
    assert records[CLEAN_ARK] == Record(
        '"Quoted" title',
        "An Author",
        1850,
        language="eng",
        recordid="000000042",
        startdate="1850",
        place="enk",
        enumcron="v.1",
    )


TABLES = [
    f'id,title,year,genre\n{ARK},"Odes,\xa0\netc\0",1850,Ｐｏｅｔｒｙ\n',
    f'htid,title,year,genre\n{ARK},"Odes, etc",1850,Poetry\n',
    f'\ufeff"HTID","Title","Year","Genre"\r\n"{CLEAN_ARK}","Odes, etc","1850.0","POETRY"',
    f"My books;;;\n;;;\nVolume ID;Title;Date;Genres;\n\n;;;\n{ARK};Odes, etc;1850-05-01;poe;\n",
    f'title, id, year, genre\r "Odes, etc", hdl.handle.net/2027/{ARK}, 1850, poetry\r',
    f'htitem_id\ttitle\tdate\tgenre\nmdp.1\t"Unclosed\t\t\n{ARK}\tOdes, etc\t1850\tPoetry.\n',
    f'id\tyear\tgenre\ttitle\nmdp.1\t\t\t"Two\nlines"\n{ARK}\t1850\tPoetry\t"Odes, etc"\n',
    json.dumps({"gathers": [{"htid": ARK, "title": "Odes, etc", "date": 1850, "genre": "poe"}]}),
]


@pytest.mark.parametrize("text", TABLES, ids=range(len(TABLES)))
def test_table_dialects(tmp_path, text):
    expected = Record("Odes, etc", "", 1850, frozenset({"Poetry"}))
    assert read_record(write_file(tmp_path / "a.csv", text)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("title,year\nOdes,1850\n", "nor a table with a column"),
        (f"id,title\n{ARK},Odes, etc\n", "line 2 has more cells"),
        (f'id,title\nmdp.1,"Odes\n{ARK},Odes', "line 2 opens a quotation"),
        (f"id,genre\n{ARK},Poetry\n{CLEAN_ARK},Fiction\n", "two rows"),
        (build_marc().as_marc()[:-30], "record 1 is not valid MARC"),
        (convert_to_xml(build_marc())[:-30], "truncated"),
        ("<html></html>", "no MARC records"),
        ('<!DOCTYPE a [<!ENTITY e "x">]><record><datafield>&e;</datafield></record>', "entity"),
        (b"PK\x03\x04 truncated", "not a readable workbook"),
        ("id,title".encode("utf-16-le"), "null bytes"),
        ('{"records": {}}', "Bib API"),
        ('{"records": ', "truncated"),
    ],
    ids=range(13),
)
def test_invalid_catalogue_is_rejected(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"a\.csv: .*{message}"):
        read_record(write_file(tmp_path / "a.csv", content))


def test_read_table_requires_columns(tmp_path):
    path = write_file(
        tmp_path / "a.tsv", 'Labels\nHTID\tGenre\tTitle\na\tfic\t"Odes" etc\nb\tpoe\n'
    )
    assert list(read_table(path, ("htid", "genre"))) == [
        {"htid": "a", "genre": "fic", "title": '"Odes" etc'},
        {"htid": "b", "genre": "poe", "title": ""},
    ]
    with pytest.raises(InputError, match="names the columns htid, fold"):
        list(read_table(path, ("htid", "fold")))


def test_quoted_tsv_cells_keep_tabs_and_line_breaks(tmp_path):
    notes = ['faint\n"torn"', "a\tb", '"x"\n\n"y', "plain"]
    frame = pd.DataFrame({"id": list("abcd"), "note": notes, "more": notes[::-1]})
    frame.to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    assert list(read_table(tmp_path / "a.tsv", ("id",))) == frame.to_dict("records")


IDS = [ARK, "uc1.$b1", "miun.a.1.2"]
CLEANED = [CLEAN_ARK, "uc1.$b1", "miun.a,1,2"]
HANDLES = [f"http://hdl.handle.net/2027/{name}".replace("$", "%24") for name in IDS]
ID_LISTS = [
    "\n".join(IDS),
    "\ufeff" + "\r\n".join(CLEANED * 2) + "\r\n\r\n",
    "\ufeffvolume_id\n" + "\n".join(CLEANED),
    "My novels of 1850\nids\n# a comment\n" + "\n".join(HANDLES),
    "".join(f'"{name}";;\n' for name in CLEANED),
    "".join(f"{name}\tallow\tA title\n" for name in IDS),
    "id,title,year,language,authors\n" + "".join(f'{n},"A, b",1,"eng, fre",C\n' for n in IDS),
    "title\thtitem_id\n" + "".join(f'"Unclosed\t{name}\n' for name in IDS),
    json.dumps({"id": "7", "gathers": [{"htitem_id": name} for name in IDS]}),
    json.dumps({"@graph": [{"edm:gathers": [{"@id": url} for url in HANDLES]}]}),
    json.dumps({"gathers": HANDLES}),
    json.dumps(IDS),
]


@pytest.mark.parametrize("text", ID_LISTS, ids=range(len(ID_LISTS)))
def test_id_list_formats(tmp_path, text):
    assert list(read_id_list(write_file(tmp_path / "ids", text)).ids) == CLEANED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no volumes"),
        ("\n#\n", "no volumes"),
        (ARK.encode("utf-16-le"), "null bytes"),
        ("{}", "gathers"),
    ],
)
def test_invalid_id_list_is_rejected(tmp_path, content, message):
    with pytest.raises(InputError, match=f"ids: .*{message}"):
        read_id_list(write_file(tmp_path / "ids", content))


def test_collection_entry_without_id_is_rejected(tmp_path):
    with pytest.raises(InputError, match="has no id"):
        read_id_list(write_json(tmp_path / "a.json", {"gathers": [{"title": "Odes"}]}))


def test_real_catalogues(data):
    directory, princeton = data / "metadata", "njp.32101013082597"
    full = read_record(directory / f"bibdata_full_{princeton}.json", princeton)
    assert full == read_record(directory / f"{princeton}.xml", princeton)
    assert (full.inferred_date, full.genre_tags, full.oclc) == (1882, {"NotFiction"}, "22578769")
    assert (
        read_record(directory / f"bibdata_brief_{princeton}.json", princeton).inferred_date == 1882
    )
    for path in directory.glob("*aeu*"):
        tags = read_record(path, "aeu.ark+=13960=t1pg22p71").genre_tags
        assert tags == {"Mixed", "Bibliographies"}
    assert (
        read_record(directory / "hathi_full_20250101.txt.gz", "uc1.$b396528").inferred_date == 1970
    )
    ringers = read_id_list(directory / "ringers.csv").ids
    records = look_up_records([directory / "ringers.csv"], ringers)
    assert len(records) == len(ringers) > 1000
    assert records["mdp.39015045820449"].locnum == ""


@pytest.mark.parametrize("serialization", ["length", "directory", "xml", "json"])
def test_invalid_marc_record_is_reported_and_the_others_are_read(tmp_path, serialization):
    records = [build_marc(**{"974": {"u": f"mdp.{number}"}}) for number in (1, 2, 3)]
    if serialization == "xml":
        parts = [convert_to_xml(record).encode() for record in records]
        parts[1] = parts[1].replace(b"Agnes", b"\x1b & ")
    elif serialization == "json":
        parts = [record.as_json().encode() + b"\n" for record in records]
        parts[1] = parts[1].replace(b"subfields", b"other")
    else:
        parts = [record.as_marc() for record in records]
        offset = 0 if serialization == "length" else 27
        parts[1] = parts[1][:offset] + b"00x00" + parts[1][offset + 5 :]
    path = write_file(tmp_path / "records", b"".join(parts))
    with pytest.warns(InputWarning, match="record 2 is"):
        assert look_up_records(path, ["mdp.1", "mdp.2", "mdp.3"]).keys() == {"mdp.1", "mdp.3"}


def test_internet_archive_record_matches_by_file_name(tmp_path):
    path = write_file(tmp_path / "agnesgrey00bron_marc.xml", convert_to_xml(build_marc()))
    assert read_record(path, "agnesgrey00bron").inferred_date == 1882


def test_hathitrust_record_number_does_not_match_a_numbered_file(tmp_path):
    with pytest.warns(InputWarning, match="0 of 1 volume matched"):
        assert look_up_records(write_file(tmp_path / "a", build_marc().as_marc()), ["42"]) == {}


@pytest.mark.parametrize("form", ["cp1252", "utf-16", "xlsx", "parquet", "frame", "index", "rows"])
def test_spreadsheet_formats_and_data_frames(tmp_path, form):
    columns = ["File name", "Author(s)", "Publication Year", "Title"]
    rows = [[4287971, "Brontë", datetime.datetime(1949, 10, 26), 1984], [7, None, None, None]]
    metadata, frame = tmp_path / "catalogue", pd.DataFrame(rows, columns=columns)
    if form == "xlsx":
        workbook = openpyxl.Workbook()
        workbook.active.append(["The catalogue is on the next sheet"])
        sheet = workbook.create_sheet()
        for row in [[], ["My books"], columns, *rows]:
            sheet.append([None, *row])
        workbook.save(metadata)
    elif form == "parquet":
        frame.to_parquet(metadata)
    elif form in ("cp1252", "utf-16"):
        frame.to_csv(metadata, sep="\t", index=False, encoding=form, float_format="%d")
    else:
        frames = {"index": frame.set_index("File name"), "rows": frame.to_dict("records")}
        metadata = frames.get(form, frame)
    assert look_up_records(metadata, ["000004287971", "7"]) == {
        "000004287971": Record("1984", "Brontë", 1949),
        "7": Record(inferred_date=0),
    }


@pytest.mark.parametrize(
    "metadata",
    [
        {"a": {"year": 1850}, "b": {"year": 1860}},
        pd.DataFrame({"year": [1850, 1860]}, index=["a", "b"]),
        [{"year": 1860}, [{"id": "a", "year": 1850}]],
    ],
    ids=["by-id", "index", "shared-then-rows"],
)
def test_metadata_as_python_objects(metadata):
    records = look_up_records(metadata, ["a", "b"])
    assert {name: record.inferred_date for name, record in records.items()} == {
        "a": 1850,
        "b": 1860,
    }


@pytest.mark.parametrize(
    "metadata", [{"id": ["a", "b"], "year": [1850, 1860]}, pd.Series({"a": 1850}), Record()]
)
def test_other_python_objects_are_refused_as_metadata(metadata):
    with pytest.raises(GenremapError, match="a DataFrame"):
        look_up_records(metadata, ["a"])


def test_typed_cells_are_read_as_their_text(tmp_path):
    long_title = "word " * 30_000  # above the csv module's cell size limit
    columns = {"id": [b"a", b"b"], "title": ["Brontë".encode(), long_title.encode()]}
    frame = pd.DataFrame(columns | {"author": [{"name": "Bell"}, None]})
    frame.to_parquet(path := tmp_path / "catalogue.parquet")
    for source in (frame, path):
        assert list(read_table(source, ("id",))) == [
            {"id": "a", "title": "Brontë", "author": "Bell"},
            {"id": "b", "title": long_title.strip(), "author": ""},
        ]


def test_report_names_columns_unmatched_rows_and_conflicts(tmp_path):
    table = "id,filename,Year Published,shelf\n1,a.txt,1815,x\n2,a.txt,1906,x\n3,b.txt,5/1/80,x\n"
    path = write_file(tmp_path / "cat.csv", table + "4,lost.txt,1800,x\n")
    notices = []
    records, _ = match_catalogues(path, ["a", "b", "c"], notices.append)
    assert (records["a"].inferred_date, records["b"].inferred_date) == (0, 0)
    assert notices[0].splitlines() == [
        f"{path}: 2 of 3 volumes matched a record by the column filename. "
        "Columns used: year_published. Columns ignored: shelf. "
        "Records that match no volume: lost.txt.",
        "  b.txt: the date '5/1/80' has no four-digit year",
        "  a: the dates 1815 and 1906 conflict; neither is used",
        "Volumes that match no record: c.",
    ]


def test_exact_row_takes_precedence_over_an_inexact_one():
    rows = [{"id": "emma", "year": 1815}, {"id": "Emma.pdf", "year": 1900}]
    assert look_up_records(rows, ["emma"])["emma"].inferred_date == 1815


@pytest.mark.parametrize(
    ("entry", "volume_id"),
    [
        ("emma.txt", "emma"),
        (r"C:\\books\\Emma.TXT.gz", "emma"),
        ("books/emma_djvu.xml", "emma"),
        ("Brontë", "Bronte\u0308"),
        ("4287971", "000004287971"),
        ("4287971.0", "000004287971"),
        ("uc1.%24b1", "uc1.$b1"),
        ("LOC.ARK:/13960/T1", CLEAN_ARK),
        (f"{ARK}.zip", CLEAN_ARK),
        (f"books/{CLEAN_ARK}.json.bz2", CLEAN_ARK),
        ("https://archive.org/details/Emma00aust/page/n5", "Emma00aust"),
    ],
)
def test_ids_match_despite_differences_of_form(entry, volume_id):
    assert match_ids([entry], [volume_id, "other"]).matched == {entry: volume_id}


def test_ambiguous_and_missing_ids_are_explained():
    entries = ["Emma", "emma.txt", "EMMA", "7", "emma.v2", "uc1.b1", "3.9E+13", "008883512"]
    matched, unmatched = match_ids(entries, ["Emma", "emma", "07", "007", "uc1.$b1"])
    assert matched == {"Emma": "Emma", "emma.txt": "emma"}
    expected_reasons = [
        "Emma and emma",
        "007 and 07",
        "not among",
        "uc1.$b1 is",
        "rounded",
        "record",
    ]
    for reason, expected in zip(unmatched.values(), expected_reasons, strict=True):
        assert expected in reason


def test_words_are_headings_only_above_hathitrust_ids(tmp_path):
    id_list = read_id_list(write_file(tmp_path / "ids", "My list\nemma\nmdp.1\n"))
    assert id_list.match_volumes(["emma"]) == (
        {"emma": "emma"},
        {"mdp.1": "the id is not among the inputs"},
    )
    id_list = read_id_list(write_file(tmp_path / "ids", "emma\nnorth and south\npg123\n"))
    assert list(id_list.ids) == ["emma", "north and south", "pg123"]


@pytest.mark.parametrize(
    "ids",
    [
        [ARK, 12],
        {ARK: 0, "12": 1}.keys(),
        pd.Series([ARK, None, 12.0]),
        pd.DataFrame({"title": ["A", "B"], "htid": [ARK, "12"]}),
        [Failure(ARK, None, "cause"), {"id": 12}],
    ],
    ids=["list", "keys", "series", "frame", "objects"],
)
def test_ids_as_python_objects(ids):
    assert normalize_ids(ids).ids == {CLEAN_ARK: ARK, "12": "12"}


def test_string_is_a_list_file_or_one_id(tmp_path):
    path = write_file(tmp_path / "ids.txt", "emma\n")
    assert list(normalize_ids(ARK).ids) == [CLEAN_ARK]
    assert list(normalize_ids(str(path)).ids) == ["emma"]
    assert list(normalize_ids([path, "mdp.1"], allow_file_list=True).ids) == ["emma", "mdp.1"]
    assert normalize_ids([Path("books/emma.txt")]).match_volumes(["emma"]).unmatched == {}
    with pytest.raises(InputError, match=r"missing\.txt"):
        normalize_ids("missing.txt")
