import base64
import io

import numpy as np
import pytest
from factories.maps import create_map, write_map
from lxml import html

import genremap
from genremap.core.errors import OutputError
from genremap.metrics.accuracy import Accuracy
from genremap.pages.maps.collection import read_collection
from genremap.pages.maps.rendering import COLORS, render_terminal_strip
from genremap.report import writer
from genremap.training.evaluation.cross_validation import CrossValidation

MARKUP = "<script>alert(1)</script> & {{ 7 * 7 }}"


def test_the_page_shows_volumes_thresholds_and_failures(run, tmp_path):
    maps, output = tmp_path / "maps", tmp_path / "report.html"
    write_map(maps, "a.1", title=MARKUP)
    write_map(maps, "a.2", confidence=0.1, year=1900)
    write_map(maps, "a.3", out_of_scope="no text")
    (maps / "failures-1-of-2.tsv").write_text(f"id\tpath\tcause\na.4\tx\t{MARKUP}\n")
    run("report", maps, "-o", output)
    page = html.parse(output)

    def get_texts(xpath):
        return [element.text_content().strip() for element in page.xpath(xpath)]

    assert get_texts("//*[@id='least-confident']//div") == ["a.2", MARKUP]
    assert get_texts("//*[@id='failures']//td[2]") == [MARKUP]
    assert get_texts("//*[@id='out-of-scope']//td[2]") == ["no text"]
    assert get_texts("//*[@id='thresholds']/tr[2]/td")[1:4] == ["0.70", "1", "99.0%"]
    assert page.xpath("//*[@id='volumes']/tbody/tr[1]//rect/@width") == ["1", "2", "1", "1", "1"]
    assert len(page.xpath("//script")) == 1
    assert [link[:5] for link in page.xpath("//@src | //@href")] == ["data:", "data:"]


def test_a_large_run_is_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_MAX_STRIPS", 2)
    for name in "abc":
        write_map(tmp_path, name, year=0, published=True)
    genremap.write_report(tmp_path, output := tmp_path / "report.html", precision=1)
    assert len(html.parse(output).xpath("//*[@id='volumes']/tbody/tr")) == 2
    assert "A random 2 of the 3" in output.read_text() and "No threshold" in output.read_text()


def test_pages_are_averaged_over_five_years(tmp_path):
    for year, pages in ((1800, 3), (1805, 10), (1810, 3)):
        write_map(tmp_path, str(year), ["fic"] * pages, year=year)
    years, pages = writer.compute_pages_by_year(list(read_collection([tmp_path]).volumes.values()))
    assert (years[3:8], pages[3:8, 1].tolist(), pages[0, 1]) == ([*range(1803, 1808)], [2] * 5, 1)


def test_the_validation_page_has_matrices_and_the_worst_volumes(tmp_path):
    labels, words = np.array([0, 2]), np.array([10.0, 30.0])
    accuracy = Accuracy.from_predictions(
        [("good", labels, labels, words), (MARKUP, labels, labels * 0, words)]
    )
    result = CrossValidation("paper", accuracy, {}, {}, None)
    genremap.write_validation_report(result, output := tmp_path / "page.html")
    page = html.parse(output)
    fiction = [cell.strip() for cell in page.xpath("//*[@id='by-words']/tr[3]/td/text()")]
    assert fiction == ["30", "30", "0", "0", "0", "50.0%"]
    assert page.xpath("//*[@id='worst']//td[1]/text()") == [MARKUP]


def test_strips_render_in_a_notebook_and_a_terminal(tmp_path):
    volume = genremap.read_map(write_map(tmp_path, "a", ["fic"] * 9 + ["ads"] * 3, title=MARKUP))
    element = html.fromstring(volume._repr_html_())
    assert element.xpath("//b/text()") == [MARKUP]
    assert element.xpath("//rect/@fill") == [COLORS["fic"], COLORS["ads"]]
    for width in (4, 24):
        spans = [tuple(span) for span in render_terminal_strip(volume, width).spans]
        assert spans == [(0, width * 0.75, COLORS["fic"]), (width * 0.75, width, COLORS["ads"])]


def test_an_empty_corpus_has_no_precision_and_zero_recall(tmp_path):
    model = genremap.load_model("paper")
    volume_map = create_map("a", confidence=0.1, model_name="paper", model_hash=model.hash)
    genremap.write_report([volume_map], output := tmp_path / "report.html")
    cells = html.parse(output).xpath("//*[@id='thresholds']/tr[2]/td")
    assert [cell.text_content().strip() for cell in cells[2:]] == ["0", "–", "–", "0.0%"]


def test_duplicate_ids_and_skipped_files_are_counted(run, tmp_path, write_zip, sample_pages):
    write_zip(tmp_path / "books" / "first" / "emma.zip", sample_pages)
    write_zip(tmp_path / "books" / "second" / "emma.zip", sample_pages[1:])
    (tmp_path / "books" / "notes.docx").write_text("not a readable format")
    run("classify", tmp_path / "books", "-o", tmp_path / "maps", "--jobs=1", status=1)
    run("report", tmp_path / "maps", "-o", output := tmp_path / "report.html")
    assert "Failed: 1. Skipped files: 1." in output.read_text()
    assert html.parse(output).xpath("//*[@id='skipped']//td[1]/text()")[0].endswith("notes.docx")


def test_a_single_year_is_drawn_with_a_visible_width(tmp_path):
    genremap.write_report([create_map("a"), create_map("b")], output := tmp_path / "report.html")
    (data_url,) = html.parse(output).xpath("//img[contains(@alt, 'by year')]/@src")
    chart = html.parse(io.BytesIO(base64.b64decode(data_url.partition(",")[2])))
    # The first shape is in the axes, and the second in the legend.
    shape, _ = chart.xpath(f"//path[contains(@style, 'fill: {COLORS['fic']}')]/@d")
    x_values = [float(token) for token in shape.split() if token[0].isdigit()][::2]
    assert max(x_values) - min(x_values) > 200


def test_only_an_earlier_report_is_replaced(tmp_path):
    for _ in range(2):
        genremap.write_report([create_map("a", year=0)], output := tmp_path / "report.html")
    output.write_text("<p>A user's page</p>")
    with pytest.raises(OutputError, match="has been edited"):
        genremap.write_report([create_map("a")], output)
    assert output.read_text() == "<p>A user's page</p>"


@pytest.fixture(scope="module")
def report_path(tmp_path_factory):
    maps = [
        create_map("a.1", ["fic", "fic", "poe"], 0.9, title="Thérèse at the Ferry"),
        create_map("a.2", ["non"] * 10 + ["bio"], 0.404, 1880, "The Ferry Accounts"),
        create_map("a.39015", ["bio"], 0.7, title="A Life"),
        create_map("a.4", ["poe", "poe"], 0.1, 0, f"'Verses\" {MARKUP}"),
    ]
    genremap.write_report(maps, path := tmp_path_factory.mktemp("report") / "report.html")
    return path


@pytest.fixture
def tab(browser_context, report_path):
    tab = browser_context.new_page()
    tab.goto(report_path.as_uri())
    return tab


def list_visible_ids(tab):
    captions = tab.locator("#volumes tr:visible small").all_inner_texts()
    return [caption.split()[-1] for caption in captions]


def test_search_matches_main_genres_and_words_in_any_order(tab):
    for query, expected_ids in {
        "poetry": ["a.4"],
        "fiction": ["a.1"],
        "non-fiction": ["a.39015", "a.2"],
        "biography": ["a.39015"],
        "ferry  therese": ["a.1"],
        "Ferr 1880 nonfiction": ["a.2"],
        "9015": ["a.39015"],
        "ferry drama": [],
    }.items():
        tab.fill("#search", query)
        assert list_visible_ids(tab) == expected_ids, query


def test_filters_combine(tab):
    for filters, expected_ids in (
        ({"mainGenre": "poetry"}, ["a.4"]),
        ({"pageGenre": "poetry"}, ["a.1", "a.4"]),
        ({"minYear": "1880"}, ["a.2"]),
        ({"maxYear": "1850"}, ["a.1", "a.39015"]),
        ({"minConfidence": "0.4", "maxConfidence": "0.4"}, ["a.2"]),
        ({"maxConfidence": "0"}, []),
        ({"mainGenre": "nonfiction", "minConfidence": "0.5", "minYear": "1800"}, ["a.39015"]),
    ):
        tab.eval_on_selector("#filters", "form => form.reset()")
        for name, value in filters.items():
            set_field = tab.select_option if name.endswith("Genre") else tab.fill
            set_field(f"[name={name}]", value)
        assert list_visible_ids(tab) == expected_ids, filters


def test_columns_sort_both_ways_with_undated_volumes_last(tab):
    assert list_visible_ids(tab) == ["a.1", "a.39015", "a.2", "a.4"]
    for column, expected_ids in (
        ("Year", ["a.2", "a.1", "a.39015", "a.4"]),
        ("Pages", ["a.39015", "a.4", "a.1", "a.2"]),
        ("Confidence", ["a.4", "a.2", "a.39015", "a.1"]),
        ("Confidence", ["a.1", "a.39015", "a.2", "a.4"]),
        ("Volume", ["a.4", "a.39015", "a.2", "a.1"]),
        ("Main genre", ["a.1", "a.2", "a.39015", "a.4"]),
    ):
        tab.get_by_role("button", name=column).click()
        assert list_visible_ids(tab) == expected_ids, column
