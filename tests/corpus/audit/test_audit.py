"""Drawing a corpus's sample, and estimating precision from its answers."""

import json
from collections import Counter

import pytest
from factories.maps import read_csv_rows, write_map
from factories.paths import STORED_DIRECTORY
from scipy.stats import binomtest

import genremap
from genremap.core.errors import InputError

HEADER = "htid;page;genre;true_genre;period;period_pages"


@pytest.fixture
def write_sample(tmp_path):
    def write_rows(*rows, header=HEADER):
        (path := tmp_path / "sample.csv").write_text("\n".join([header, *rows]))
        return path

    return write_rows


def test_sample_is_seeded_stratified_and_numbered(tmp_path):
    for name, year, page_count in (("a", 1790, 3), ("b", 1800, 200), ("c", 1849, 50), ("d", 0, 40)):
        write_map(tmp_path / "maps", name, ["front"] + ["poe"] * page_count, year=year)
    samples = []
    for index, seed in enumerate((1, 1, 2)):
        output_directory = tmp_path / str(index)
        genremap.build_corpus(tmp_path / "maps", "poetry", output_directory, sample=23, seed=seed)
        samples.append(read_csv_rows(output_directory / "sample.csv"))
    assert samples[0] == samples[1] != samples[2]
    strata = Counter((row["period"], row["period_pages"]) for row in samples[0])
    assert strata == {("1750-1799", "3"): 3, ("1800-1849", "250"): 10, ("undated", "40"): 10}
    assert len({(row["htid"], row["page"]) for row in samples[0] if row["page"] != "0"}) == 23
    assert [int(row["draw_order"]) for row in samples[0]] == list(range(1, 24))
    with pytest.raises(InputError, match="no page has been checked"):
        genremap.audit(output_directory)


def test_periods_are_weighted_by_page_count(run, write_sample):
    answers = ["Poetry", "lyr", "yes", "poe ", "Y", "non-fiction", "no", "ads", "fic", "biography"]
    rows = [f"a;{page};poetry;{answer};early;1.000" for page, answer in enumerate(answers)]
    rows += [f"b;{page};poetry;poetry;late;9,000" for page in range(10)]
    path = write_sample(*rows, "c;1;poetry;;undated;5", "Total;91;;;;9")
    result = genremap.audit(path)
    # Wilson's interval for 5 of 10, and for 0.95 of 10 / 0.82.
    assert result.periods["early"] == pytest.approx((10, 0.5, 0.2366, 0.7634), abs=1e-4)
    assert result.overall == pytest.approx((20, 0.95, 0.6907, 0.9939), abs=1e-3)
    assert "does not cover undated." in run("audit", path).output


@pytest.mark.parametrize("correct_count", [0, 1, 17, 40])
def test_the_interval_is_wilsons(write_sample, correct_count):
    rows = [f"a;{page};poetry;{'yes' if page < correct_count else 'no'};x;99" for page in range(40)]
    expected = binomtest(correct_count, 40).proportion_ci(method="wilson")
    assert genremap.audit(write_sample(*rows)).overall[2:] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("genre", "answer", "expected"),
    [
        ("poetry", "P", 1),
        ("poetry", "N", 0),
        ("drama", "t", 0),
        ("nonfiction", "no", 0),
        ("nonfiction", "aut", 1),
        ("biography", "B", 1),
        ("biography", "non", 0),
    ],
)
def test_browser_keys_are_valid_answers(write_sample, genre, answer, expected):
    path = write_sample(f"a;7;{genre};{answer};early;10")
    assert genremap.audit(path).overall.precision == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["a;7;poetry;maybe;early;10"], "page 7: true_genre is 'maybe'"),
        (["a;7;nonfiction;N;early;10"], "can mean 'no' or 'nonfiction'"),
        (["007;7;poetry;no;early;10", "7;7;poetry;yes;early;10"], "listed twice"),
        (["a;7;poetry;no;early;10", "a;8;poetry;;early;11"], "period_pages is 11, but 10"),
        (["a;vii;poetry;no;early;10"], "page is 'vii'"),
    ],
)
def test_invalid_rows_are_reported(write_sample, rows, expected):
    with pytest.raises(InputError, match=expected):
        genremap.audit(write_sample(*rows))


@pytest.mark.parametrize(("checked_orders", "skipped_count"), [((1, 2), 0), ((1, 4), 2)])
def test_answers_out_of_draw_order_give_a_warning(write_sample, checked_orders, skipped_count):
    rows = [
        f"a;{order};poetry;{'yes' * (order in checked_orders)};early;10;{order}"
        for order in (4, 3, 2, 1)
    ]
    result = genremap.audit(write_sample(*rows, header=f"{HEADER};draw_order"))
    assert result.skipped_page_count == skipped_count
    assert ("may not be a random sample" in str(result)) == bool(skipped_count)


def write_log(sample_path, *answers):
    """Write a record for each of `answers`, which are (page, genre, replaced cell)."""
    records = (
        {"format": 1, "htid": "a", "page": page, "answer": {"genre": genre, "replaces": cell}}
        for page, genre, cell in answers
    )
    sample_path.with_name("sample.answers.jsonl").write_text("\n".join(map(json.dumps, records)))


@pytest.mark.parametrize(
    ("cell", "browser_genre", "replaced_cell", "expected"),
    [
        ("", "drama", "", "drama"),
        ("", "drama", "fic", "drama"),
        ("Fic", "drama", "fic", "drama"),
        ("hm", "drama", "hm", "drama"),
        ("-", "drama", "", "drama"),
        ("vdr", "drama", "", "drama"),
        ("no", "drama", "", "drama"),
        ("yes", "poetry", "", "poetry"),
        ("fic", "", "", "fiction"),
    ],
)
def test_the_log_is_merged_with_the_table(
    write_sample, cell, browser_genre, replaced_cell, expected
):
    write_log(path := write_sample(f"a;7;poetry;{cell};x;9"), (7, browser_genre, replaced_cell))
    assert genremap.audit(path).to_frame()["true_genre"].tolist() == [expected]


def test_every_conflict_is_named(run, write_sample):
    cells = ["fic", "no", "hm", "yes", "lyr"]
    path = write_sample(*(f"a;{page};poetry;{cell};x;9" for page, cell in enumerate(cells)))
    write_log(path, *((page, "drama" if page == 3 else "poetry", "") for page in range(5)))
    assert run("audit", path, status=2).output.splitlines()[1:] == [
        "  a, page 0: the sheet has “fic”, but the answer in the browser was poetry",
        "  a, page 1: the sheet has “no”, but the answer in the browser was poetry",
        "  a, page 2: the sheet has “hm”, but the answer in the browser was poetry",
        "  a, page 3: the sheet has “yes”, but the answer in the browser was drama",
    ]


def test_logged_answers_for_deleted_rows_are_reported(write_sample):
    write_log(path := write_sample("a;7;poetry;yes;x;9"), (8, "drama", ""), (9, "", ""))
    result = genremap.audit(path)
    assert result.overall[:2] == (1, 1)
    assert "does not list: 1." in str(result)


def test_format_1_of_the_log_opens():
    frame = genremap.audit(STORED_DIRECTORY / "answer_log_format_1").to_frame()
    assert frame["true_genre"].fillna("").tolist() == ["poetry", "paratext", "", "fiction"]
