"""The review interface in Chromium."""

import math
from contextlib import ExitStack, closing, contextmanager
from itertools import product
from urllib.parse import urlsplit

import pytest
from factories.maps import read_csv_rows, write_map
from playwright.sync_api import expect

import genremap
from genremap.core.volume import Volume
from genremap.corpus.audit.answer_log import read_merged_sample
from genremap.io.outputs import write_bytes_atomically
from genremap.labels.store import LabelStore
from genremap.lines.line_types import LINE_TYPES
from genremap.lines.model import label_lines
from genremap.pages.maps.rendering import COLORS

SAMPLE_ID = "sample.miscellany"


@pytest.fixture
def store(tmp_path):
    return LabelStore(tmp_path / "labels")


class Server:
    """A review server that restarts on the same port."""

    def __init__(self, label_directory):
        self._label_directory, self._stack, self._port = label_directory, ExitStack(), 0

    def start(self, inputs, **options):
        server = genremap.review_server(inputs, self._label_directory, port=self._port, **options)
        url = self._stack.enter_context(server)
        self._port = urlsplit(url).port
        return url

    def close(self):
        self._stack.close()


@pytest.fixture
def server(store):
    with closing(Server(store.path)) as server:
        yield server


@pytest.fixture
def start_review(browser_context, server):
    """A function that starts the server, and returns a tab on its first screen or on a volume."""

    def open_review(inputs, volume_id=None, **options):
        url = server.start(inputs, **options)
        return open_tab(browser_context, f"{url}volume?id={volume_id}" if volume_id else url)

    return open_review


@pytest.fixture
def tab(start_review, sample):
    return start_review(sample, SAMPLE_ID)


@pytest.fixture
def sample_csv(tmp_path):
    write_map(tmp_path / "maps", SAMPLE_ID, ["poe"] * 27, published=True)
    genremap.build_corpus(tmp_path / "maps", "poetry", tmp_path / "corpus", sample=4)
    return tmp_path / "corpus" / "sample.csv"


def open_tab(context, url):
    tab = context.new_page()
    tab.goto(url)
    expect(tab.locator("main")).to_be_visible()
    return tab


def press_keys(tab, keys):
    for key in keys.split():
        tab.keyboard.press(key)


def click_button(tab, name):
    tab.get_by_role("button", name=name).click()


def wait_until_saved(tab):
    expect(tab.locator("#save-status")).to_have_text("Saved")


def read_saved_labels(tab, store, volume_id=SAMPLE_ID):
    wait_until_saved(tab)
    return store.read(volume_id).labels


def list_labelled_pages(tab, store):
    return [page for page, code in enumerate(read_saved_labels(tab, store)) if code]


def get_page_index(tab):
    return int(tab.input_value("#page"))


def replace_text(path, text):
    write_bytes_atomically(path, text.encode())


def list_sampled_pages(path):
    return [int(row["page"]) for row in read_csv_rows(path)]


def read_answers(path):
    return {row.page: row.answer for row in read_merged_sample(path).rows}


def set_cells(text, cells):
    """Return the sample `text` with the true_genre `cells` in its first rows."""
    header, *rows = text.splitlines(keepends=True)
    for index, cell in enumerate(cells):
        rows[index] = rows[index].replace("poetry,,", f"poetry,{cell},")
    return "".join([header, *rows])


def confirm_all_pages(tab):
    press_keys(tab, "Shift+Enter")
    expect(tab.locator("#confirm-all-dialog")).to_be_visible()
    press_keys(tab, "y")


@contextmanager
def hold_saves(tab):
    """Delay the tab's saves and polls until the block ends."""
    routes = []
    tab.route("**/api/labels?*", lambda route: routes.append(route))
    yield
    tab.route("**/api/labels?*", lambda route: route.continue_())
    for route in routes:
        route.continue_()


def wait_for_sampled_page(tab, page, sample_pages):
    expect(tab.locator("#page-numbers")).to_contain_text(f"page {page} ·")
    expect(tab.locator("#text")).to_have_text(
        sample_pages[page].strip() or "This page has no words."
    )


def test_relabel_reload_and_train(start_review, store, tmp_path, run, write_zip, sample_pages):
    books = tmp_path / "books"
    for index in range(3):
        write_zip(books / f"book{index}.zip", [*sample_pages, f"Finis {index}"])
    tab = start_review(books)
    tab.select_option("[name=order]", "id")
    expect(tab.locator("tbody a[href*='order=id']").first).to_be_visible()
    tab.get_by_role("link", name="book0").click()
    expect(tab.locator("#text")).to_be_visible()

    press_keys(tab, "g 7 Enter Shift+ArrowRight Shift+ArrowRight Shift+ArrowRight b")
    assert read_saved_labels(tab, store, "book0") == [None] * 7 + ["bio"] * 4 + [None] * 17
    tab.reload()
    expect(tab.locator("#progress")).to_have_text("4 of 28 confirmed")
    press_keys(tab, "ArrowLeft")
    expect(tab.locator("#page-label")).to_have_text("Biography ✓ confirmed")
    assert tab.text_content("#text") == sample_pages[10]

    confirm_all_pages(tab)
    for volume_id in ("book1", "book2"):
        press_keys(tab, "v")
        expect(tab.locator("#title")).to_have_text(volume_id)
        press_keys(tab, "g 7 Enter m g 1 0 Enter b")
        confirm_all_pages(tab)
    assert read_saved_labels(tab, store, "book2")[7:11] == ["bio"] * 4

    model, maps = tmp_path / "own.model", tmp_path / "maps"
    run("train", store.path, books, "--recipe", "paper", "--folds", 3, "-j", 1, "-o", model)
    run("classify", books, "--model", model, "-j", 1, "-o", maps)
    assert genremap.read_map(maps / "book1.json").genres[7:11] == ["bio"] * 4
    assert "over 3 volumes" in run("score", maps, store.path, "--include-trained").output


def test_enter_confirms_one_section_at_a_time(tab, store, sample):
    proposed = genremap.classify(sample)
    _, second, third, *_ = proposed.sections
    press_keys(tab, "ArrowDown ArrowDown ArrowUp")
    assert get_page_index(tab) == second.first
    press_keys(tab, "Enter")
    wait_until_saved(tab)
    assert get_page_index(tab) == third.first
    assert list_labelled_pages(tab, store) == list(range(second.first, second.last + 1))
    press_keys(tab, "Enter " * (len(proposed.sections) - 1))
    assert read_saved_labels(tab, store) == proposed.genres


def test_a_long_novel_takes_under_ten_keys(start_review, store, tmp_path, write_zip, sample_pages):
    novel = write_zip(tmp_path / "novel.zip", sample_pages[:4] + sample_pages[7:11] * 99)
    tab = start_review(novel, "novel")
    press_keys(tab, "g 4 Enter Shift+End f")
    confirm_all_pages(tab)
    expected = genremap.classify(novel).genres[:4] + ["fic"] * 396
    assert read_saved_labels(tab, store, "novel") == expected


def test_fine_codes_undo_redo_and_withdrawal(tab, store):
    press_keys(tab, "/ t o c Enter")
    click_button(tab, "lyr lyric")
    press_keys(tab, "d")
    assert read_saved_labels(tab, store)[:4] == ["toc", "lyr", "dra", None]
    press_keys(tab, "u Control+z")
    assert (read_saved_labels(tab, store)[:3], get_page_index(tab)) == (["toc", None, None], 1)
    press_keys(tab, "Shift+U Home Delete")
    assert read_saved_labels(tab, store)[:3] == [None, "lyr", None]


def test_labelling_a_section_leaves_adjacent_confirmed_pages(tab, store, sample):
    sections = genremap.classify(sample).sections
    first, last, genre = max(sections, key=lambda section: section.last - section.first)
    press_keys(tab, f"g {' '.join(str(first))} Enter / {' '.join(genre)} Enter Shift+B")
    expected = [None] * first + [genre] + ["bio"] * (last - first) + [None] * (26 - last)
    assert read_saved_labels(tab, store) == expected


def test_the_mouse_alone_selects_labels_withdraws_and_redoes(tab, store, sample):
    first_section = genremap.classify(sample).sections[0]
    for name in ("Select section", "Drama", "Undo", "Redo", "Withdraw"):
        click_button(tab, name)
    assert list_labelled_pages(tab, store) == list(range(1, first_section.last + 1))
    box = tab.locator("#strip").bounding_box()
    tab.mouse.move(box["x"] + box["width"] * 21.5 / 27, box["y"] + 30)
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"] * 23.5 / 27, box["y"] + 30)
    tab.mouse.up()
    click_button(tab, "Advertisements")
    assert read_saved_labels(tab, store)[20:25] == [None, "ads", "ads", "ads", None]
    response = tab.request.get(f"{tab.url.replace('/volume', '/api/reasons')}&page=24").json()
    expect(tab.locator(".reason").first).to_have_text(response["supporting"][0]["description"])
    click_button(tab, "Confirm all remaining")
    click_button(tab, "Yes, confirm them")
    assert None not in read_saved_labels(tab, store)


@pytest.mark.parametrize("uses_mouse", [False, True])
def test_shift_held_from_a_selection_confirms_only_the_range(tab, store, uses_mouse):
    tab.keyboard.down("Shift")
    press_keys(tab, "ArrowRight ArrowRight")
    if uses_mouse:
        click_button(tab, "Confirm pages 0–2")
    else:
        press_keys(tab, "Enter")
    assert list_labelled_pages(tab, store) == [0, 1, 2]
    press_keys(tab, "F")
    assert list_labelled_pages(tab, store) == [0, 1, 2, 3]
    press_keys(tab, "Enter")
    assert None in read_saved_labels(tab, store)


def test_shift_held_from_a_section_label_asks_before_confirming_everything(tab, store, sample):
    section = genremap.classify(sample).sections[0]
    tab.keyboard.down("Shift")
    press_keys(tab, "R Enter")
    expect(tab.locator("#remaining-count")).to_be_visible()
    expect(tab.locator("#remaining-count")).to_have_text(str(26 - section.last))
    press_keys(tab, "Enter")
    expect(tab.locator("#confirm-all-dialog")).to_be_hidden()
    assert list_labelled_pages(tab, store) == list(range(section.last + 1))


def test_quick_inputs_all_count_and_none_is_shown_before_it_is_stored(tab, store):
    with hold_saves(tab):
        tab.get_by_role("button", name="Poetry P").click(click_count=4)
        press_keys(tab, "d ArrowRight f f u 1 2 a")
        expect(tab.locator("#save-status")).to_have_text("Saving…")
        assert tab.text_content("#progress") == "0 of 27 confirmed"
        assert "proposed" in tab.text_content("#page-label")
    expected = [*["poe"] * 4, "dra", None, "fic", *[None] * 5, "ads", *[None] * 14]
    assert read_saved_labels(tab, store) == expected
    assert get_page_index(tab) == 13


def test_arrows_work_after_a_typed_page_number(tab, sample_pages):
    press_keys(tab, "1 2 ArrowRight ArrowRight")
    assert (get_page_index(tab), tab.text_content("#text")) == (14, sample_pages[14])
    press_keys(tab, "2 9 ArrowLeft")
    assert get_page_index(tab) == 1


def test_a_page_number_applies_without_enter(tab, store):
    tab.click("#page")
    press_keys(tab, "1 2")
    click_button(tab, "Drama")
    press_keys(tab, "2 0 p")
    assert list_labelled_pages(tab, store) == [12, 20]
    press_keys(tab, "g 9 9 p")
    click_button(tab, "Drama")
    assert tab.input_value("#page") == "99"
    assert list_labelled_pages(tab, store) == [12, 20]


def test_j_cycles_through_doubtful_runs(tab):
    volume = tab.request.get(tab.url.replace("/volume", "/api/volume")).json()
    volume["doubts"] = [0.4 * (page in (5, 6, 20)) for page in range(27)]
    tab.route("**/api/volume?*", lambda route: route.fulfill(json=volume))
    tab.reload()
    expect(tab.locator("#text")).to_be_visible()
    pages = [press_keys(tab, key) or get_page_index(tab) for key in ("j", "j", "j", "Shift+J")]
    assert pages == [5, 20, 5, 20]


def test_typing_stops_at_a_label_that_the_tab_has_not_shown(tab, store):
    other_tab = open_tab(tab.context, tab.url)
    with hold_saves(tab):
        press_keys(other_tab, "5 p p 2 0 a")
        wait_until_saved(other_tab)
        press_keys(tab, "d " * 12)
    expect(tab.locator("#refusal")).to_contain_text("(pages: 5)")
    expect(tab.locator("#page-label")).to_have_text("Poetry ✓ confirmed")
    press_keys(tab, "d Enter")
    expect(tab.locator("#save-status")).to_have_text("Not saved")
    expect(tab.locator("#refusal")).to_be_visible()
    expected = [*["dra"] * 5, "poe", "poe", *[None] * 13, "ads", *[None] * 6]
    assert store.read(SAMPLE_ID).labels == expected

    press_keys(tab, "Escape d")
    assert read_saved_labels(tab, store)[4:8] == ["dra", "dra", "poe", None]


def test_undo_leaves_another_tabs_label(tab, store):
    press_keys(tab, "Shift+ArrowRight d")
    wait_until_saved(tab)
    other_tab = open_tab(tab.context, tab.url)
    press_keys(other_tab, "Home p 9 p")
    expect(tab.locator("#progress")).to_have_text("3 of 27 confirmed")
    press_keys(tab, "u")
    assert read_saved_labels(tab, store)[:2] == ["poe", None]


def test_a_change_whose_response_was_lost_is_shown_on_resuming(tab, store):
    def drop_response(route):
        response = route.fetch()
        if store.read(SAMPLE_ID):
            route.abort()
        else:
            route.fulfill(response=response)

    tab.route("**/api/labels?*", drop_response)
    press_keys(tab, "p")
    expect(tab.locator("#alert")).to_contain_text("Editing is stopped")
    tab.unroute_all(behavior="wait")
    expect(tab.locator("#page-label")).to_have_text("Poetry ✓ confirmed")
    press_keys(tab, "d")
    assert read_saved_labels(tab, store)[:2] == ["dra", None]


def test_edits_in_a_tab_closed_while_the_server_was_down_never_apply(tab, server, store, sample):
    other_tab = open_tab(tab.context, tab.url)
    server.close()
    press_keys(other_tab, "Enter u")
    for open_page in (other_tab, tab):
        expect(open_page.locator("#alert")).to_contain_text("Editing is stopped")
        expect(open_page.locator("#confirm")).to_be_disabled()
        expect(open_page.locator("#progress")).to_have_text("0 of 27 confirmed")
    other_tab.close()

    server.start(sample)
    expect(tab.locator("#alert")).to_be_hidden()
    confirm_all_pages(tab)
    wait_until_saved(tab)
    tab.reload()
    with tab.expect_response("**/api/labels?*"):
        expect(tab.locator("#progress")).to_have_text("27 of 27 confirmed")
    stored = store.read(SAMPLE_ID)
    assert (stored.path.suffix, stored.labels) == (".map", genremap.classify(sample).genres)


def test_editing_resumes_with_the_page_and_reasons_reloaded(tab, server, store, sample):
    press_keys(tab, "p")
    wait_until_saved(tab)
    server.close()
    press_keys(tab, "d 1 2 Enter d")
    expect(tab.locator("#save-status")).to_have_text("Read-only")
    expect(tab.locator("#reasons")).to_contain_text("unreachable")

    server.start(sample, model="paper")
    probability = genremap.explain(sample, 12, model="paper").probability_alone
    expect(tab.locator("#reasons")).to_contain_text(f"By this page alone: {probability:.0%}")
    confidence = genremap.classify(sample, model="paper").confidence["overall"].probability
    expect(tab.locator("#details")).to_contain_text(f"confidence {confidence:.2f}")
    expect(tab.locator("#text [data-line-type]").first).to_be_visible()
    press_keys(tab, "u 2 0 f")
    assert list_labelled_pages(tab, store) == [20]


def test_the_context_note_is_shown_as_text(tab):
    url = f"{tab.url.replace('/volume', '/api/reasons')}&page=1"
    reasons = tab.request.get(url).json() | {"context_note": "<u>Other pages</u> decided."}
    tab.route("**/api/reasons?*", lambda route: route.fulfill(json=reasons))
    press_keys(tab, "ArrowRight")
    expect(tab.locator("#context-note")).to_have_text(reasons["context_note"])


def test_line_tints_differ_from_the_genres_colors(tab):
    def parse_color(color):
        return tuple(bytes.fromhex(color.removeprefix("#")))

    tints = tab.locator("#line-legend [data-line-type]").evaluate_all(
        "spans => spans.map((span) => getComputedStyle(span).getPropertyValue('--tint'))"
    )
    assert len(tints) == len(LINE_TYPES)
    for tint, color in product({*tints} - {"transparent"}, COLORS.values()):
        assert math.dist(parse_color(tint), parse_color(color)) > 50, (tint, color)


def test_a_window_of_640_pixels_shows_the_text_and_every_genre(tab):
    tab.set_viewport_size({"width": 640, "height": 700})
    assert tab.locator("#text").bounding_box()["width"] > 400
    for control in tab.locator("header button, #confirm, #genre-buttons > button").all():
        expect(control).to_be_in_viewport(ratio=1)
    assert tab.evaluate("document.documentElement.scrollWidth") == 640


def test_lines_are_tinted_and_named_by_type(tab, sample_pages):
    press_keys(tab, "1 2 Enter")
    expect(tab.locator("#text [data-line-type]").first).to_be_visible()
    displayed = [
        (line, block.get_attribute("data-line-type"))
        for block in tab.locator("#text [data-name]").all()
        for line in block.text_content().splitlines()
    ]
    lines = sample_pages[12].split("\n")
    labels = label_lines(Volume(SAMPLE_ID, [page.encode() for page in sample_pages]))
    assert displayed == [(lines[label.line], label.type) for label in labels.get_page_lines(12)]
    assert tab.text_content("#text") == sample_pages[12]
    expect(tab.locator("#line-legend")).to_contain_text("running header")
    press_keys(tab, "t")
    expect(tab.locator("#text [data-line-type]")).to_have_count(0)
    expect(tab.locator("#line-legend")).to_be_hidden()


def test_controls_fit_a_small_window_and_the_theme_switches(tab):
    expect(tab.locator(".hints li").last).to_be_in_viewport(ratio=1)
    expect(tab.locator("#confirm-all")).to_be_in_viewport(ratio=1)
    tab.emulate_media(color_scheme="dark")
    expect(tab.locator("html")).to_have_css("background-color", "rgb(23, 25, 28)")
    click_button(tab, "Theme")
    tab.reload()
    expect(tab.locator("html")).to_have_css("background-color", "rgb(245, 245, 243)")


def test_markup_in_text_and_titles_is_not_interpreted(start_review, tmp_path, write_zip):
    markup = "<u>It</u> was &amp; <img src=x></script>"
    (table := tmp_path / "titles.csv").write_text(f"htid,title\nq&a #1,{markup}\n")
    tab = start_review(write_zip(tmp_path / "q&a #1.zip", [markup, "Finis"]), metadata=table)
    tab.get_by_role("link", name=markup).click()
    expect(tab.locator("#text")).to_have_text(markup)
    expect(tab.locator("#title")).to_have_text(markup)
    assert not tab.locator("u, img").count()


@pytest.mark.parametrize("has_draw_order", [True, False])
def test_sorting_the_sheet_under_an_open_audit_misplaces_no_answer(
    start_review, sample, sample_pages, sample_csv, has_draw_order
):
    if not has_draw_order:
        sample_csv.write_text(sample_csv.read_text().replace("draw_order", "notes"))
    pages = list_sampled_pages(sample_csv)
    tab = start_review(sample, audit=sample_csv.parent)
    # Each step has the displayed row, the key, and the resulting answers in drawn order.
    for index, key, expected in (
        (0, "p", ["poetry", "", "", ""]),
        (1, "f", ["poetry", "fiction", "", ""]),
        (2, "u", ["poetry", "", "", ""]),
        (1, "t", ["poetry", "paratext", "", ""]),
    ):
        wait_for_sampled_page(tab, pages[index], sample_pages)
        press_keys(tab, key)
        wait_until_saved(tab)
        assert read_answers(sample_csv) == dict(zip(pages, expected, strict=True))
        header, first_row, *other_rows = sample_csv.read_text().splitlines(keepends=True)
        replace_text(sample_csv, "".join([header, *other_rows, first_row]))
    expect(tab.locator("#estimate")).to_contain_text("50.0% of pages")


def test_a_stale_spreadsheet_reverts_no_answer(start_review, sample, sample_pages, sample_csv):
    original, pages = sample_csv.read_text(), list_sampled_pages(sample_csv)
    replace_text(sample_csv, set_cells(original, ["", "", "", "fic"]))
    tab = start_review(sample, audit=sample_csv.parent)
    for page, key in zip(pages[:3], "dpp", strict=True):
        expect(tab.locator("#finished")).to_be_hidden()
        wait_for_sampled_page(tab, page, sample_pages)
        press_keys(tab, key)
    expect(tab.locator("#finished")).to_be_visible()
    press_keys(tab, "ArrowRight")
    wait_for_sampled_page(tab, pages[3], sample_pages)
    press_keys(tab, "p")
    expect(tab.locator("#answer")).to_have_text("Answer: poetry, in place of the sheet's “fic”.")

    # A spreadsheet that was opened before those answers saves two answers of its own.
    replace_text(sample_csv, set_cells(original, ["", "lyr", "no", "fic"]))
    expect(tab.locator("#conflict-list .link")).to_have_text([f"{SAMPLE_ID}, page {pages[2]}"])
    expect(tab.locator("#progress")).to_have_text("3 of 4 checked")
    expect(tab.locator("#finished")).to_be_hidden()
    tab.click("#conflict-list .link")
    wait_for_sampled_page(tab, pages[2], sample_pages)
    press_keys(tab, "p")
    expect(tab.locator("#conflicts")).to_be_hidden()
    assert list(read_answers(sample_csv).values()) == ["drama", "poetry", "poetry", "poetry"]
    assert genremap.audit(sample_csv).overall[:2] == (4, 0.75)


def test_undo_onto_a_dash_does_not_block_saving(start_review, sample, sample_pages, sample_csv):
    pages = list_sampled_pages(sample_csv)
    replace_text(sample_csv, set_cells(sample_csv.read_text(), ["-"]))
    tab = start_review(sample, audit=sample_csv.parent)
    for index, key in ((0, "d"), (1, "u"), (0, "ArrowRight"), (1, "f")):
        wait_for_sampled_page(tab, pages[index], sample_pages)
        press_keys(tab, key)
    wait_until_saved(tab)
    assert list(read_answers(sample_csv).values()) == ["-", "fiction", "", ""]
    expect(tab.locator("#warnings")).to_contain_text("true_genre is '-'")


def test_a_page_takes_an_answer_only_once_it_is_shown(
    start_review, server, sample, sample_pages, sample_csv, write_zip, tmp_path
):
    tab = start_review(write_zip(tmp_path / "other.zip", ["Finis"]), audit=sample_csv.parent)
    expect(tab.locator("#text")).to_contain_text("This page cannot be shown")
    expect(tab.get_by_role("button", name="Poetry")).to_be_disabled()
    press_keys(tab, "p")
    server.close()
    expect(tab.locator("#alert")).to_contain_text("Editing is stopped")
    assert not any(read_answers(sample_csv).values())

    server.start(sample, audit=sample_csv.parent)
    expect(tab.locator("#alert")).to_be_hidden()
    wait_for_sampled_page(tab, list_sampled_pages(sample_csv)[0], sample_pages)
    click_button(tab, "Drama")
    wait_until_saved(tab)
    assert list(read_answers(sample_csv).values()) == ["drama", "", "", ""]
