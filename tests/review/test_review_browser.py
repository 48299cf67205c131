"""The review interface in Chromium."""

import shutil
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from factories.maps import read_csv_rows, write_map
from playwright.sync_api import expect, sync_playwright

import genremap
from genremap.core.volume import Volume
from genremap.io.outputs import write_bytes_atomically
from genremap.labels.store import LabelStore
from genremap.lines.model import label_lines

CHROMIUM = shutil.which("chromium")
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SAMPLE_ID = "sample.miscellany"
TIMEOUT_MS = 90_000

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def context(chromium):
    """A browser profile in which no script may throw, and no request may leave loopback."""
    errors, hosts = [], set()
    with chromium.new_context(viewport={"width": 1280, "height": 630}) as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield context
    assert not errors
    assert hosts <= {"127.0.0.1"}


@pytest.fixture
def store(tmp_path):
    return LabelStore(tmp_path / "labels")


@pytest.fixture
def start_review(context, store):
    """A function that starts a server, and returns a tab on its first screen or on a volume."""
    with ExitStack() as stack:

        def start_server(inputs, volume_id=None, **options):
            url = stack.enter_context(genremap.review_server(inputs, store.path, **options))
            return open_tab(context, f"{url}volume?id={volume_id}" if volume_id else url)

        yield start_server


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


def read_answers(path):
    return {int(row["page"]): row["true_genre"] for row in read_csv_rows(path)}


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

    press_keys(tab, "Shift+Enter")
    for volume_id in ("book1", "book2"):
        press_keys(tab, "v")
        expect(tab.locator("#title")).to_have_text(volume_id)
        press_keys(tab, "g 7 Enter m g 1 0 Enter b Shift+Enter")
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
    assert get_page_index(tab) == third.first
    assert list_labelled_pages(tab, store) == list(range(second.first, second.last + 1))
    press_keys(tab, "Enter " * (len(proposed.sections) - 1))
    assert read_saved_labels(tab, store) == proposed.genres


def test_a_long_novel_takes_under_ten_keys(start_review, store, tmp_path, write_zip, sample_pages):
    novel = write_zip(tmp_path / "novel.zip", sample_pages[:4] + sample_pages[7:11] * 99)
    tab = start_review(novel, "novel")
    press_keys(tab, "g 4 Enter Shift+End f Shift+Enter")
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


def test_a_double_click_labels_once(tab, store, sample):
    page_count = genremap.classify(sample).sections[0].last + 1
    tab.locator("#confirm").dblclick()
    tab.get_by_role("button", name="Poetry P").dblclick()
    assert list_labelled_pages(tab, store) == list(range(page_count + 1))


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


def test_typing_through_a_two_tab_conflict_loses_no_label(tab, store):
    other_tab = open_tab(tab.context, tab.url)
    press_keys(other_tab, "p 5 p p 2 0 a")
    wait_until_saved(other_tab)
    press_keys(tab, "d " * 12)
    conflicts = tab.locator("#conflict-list .link")
    expect(conflicts).to_have_text(["page 0", "pages 5–6"])
    expect(other_tab.locator("#progress")).to_have_text("13 of 27 confirmed")
    expected = ["poe", *["dra"] * 4, "poe", "poe", *["dra"] * 5, *[None] * 8, "ads", *[None] * 6]
    assert store.read(SAMPLE_ID).labels == expected

    # Neither a later save nor a reload clears a conflict.
    press_keys(tab, "f")
    expect(other_tab.locator("#progress")).to_have_text("14 of 27 confirmed")
    tab.on("dialog", lambda dialog: dialog.accept())
    tab.reload()
    expect(conflicts).to_have_text(["page 0", "pages 5–6"])
    expect(tab.locator("#save-status")).to_have_text("Not saved")

    tab.get_by_role("button", name="Keep saved: Poetry").first.click()
    click_button(tab, "Use this tab's: Drama")
    assert read_saved_labels(tab, store)[:14] == ["poe", *["dra"] * 11, "fic", None]
    expect(tab.locator("#conflicts")).to_be_hidden()


def test_undo_leaves_another_tabs_label(tab, store):
    other_tab = open_tab(tab.context, tab.url)
    press_keys(other_tab, "p")
    wait_until_saved(other_tab)
    press_keys(tab, "Shift+ArrowRight d")
    click_button(tab, "Keep saved: Poetry")
    press_keys(tab, "u")
    assert read_saved_labels(tab, store)[:2] == ["poe", None]


def test_a_lost_response_is_not_a_conflict(tab, store):
    def drop_response(route):
        route.fetch()
        route.abort()

    tab.route("**/api/labels?*", drop_response)
    press_keys(tab, "p")
    expect(tab.locator("#save-status")).to_have_text("Not saved")
    press_keys(tab, "ArrowLeft d")
    tab.unroute_all(behavior="wait")
    assert read_saved_labels(tab, store)[:2] == ["dra", None]


def test_queued_changes_survive_a_server_restart_and_a_closed_tab(context, store, sample):
    with genremap.review_server(sample, store.path) as url:
        open_tabs = [open_tab(context, f"{url}volume?id={SAMPLE_ID}") for _ in range(2)]
    for tab, keys in zip(open_tabs, ("p d", "9 Enter f f"), strict=True):
        press_keys(tab, keys)
        expect(tab.locator("#save-status")).to_have_text("Not saved")
    open_tabs.pop().close()
    with genremap.review_server(sample, store.path, port=urlsplit(url).port):
        assert list_labelled_pages(open_tabs[0], store) == [0, 1]
        expect(open_tabs[0].locator("#alert")).to_be_hidden()
        tab = open_tab(context, url)
        tab.locator("#unsaved a").last.click()
        expect(tab.locator("#progress")).to_have_text("4 of 27 confirmed")
        assert list_labelled_pages(tab, store) == [0, 1, 9, 10]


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
    pages = list(read_answers(sample_csv))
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


def test_the_audit_shows_edits_made_in_the_sheet(start_review, sample, sample_pages, sample_csv):
    original, pages = sample_csv.read_text(), list(read_answers(sample_csv))
    tab = start_review(sample, audit=sample_csv.parent)
    wait_for_sampled_page(tab, pages[0], sample_pages)
    tab.get_by_role("button", name="Drama").dblclick()
    wait_until_saved(tab)

    # A spreadsheet that was opened before that answer saves two answers of its own.
    lines = original.splitlines(keepends=True)
    lines[2:4] = [
        lines[2].replace("poetry,,", "poetry,lyr,"),
        lines[3].replace("poetry,,", "poetry,hm,"),
    ]
    replace_text(sample_csv, "".join(lines))
    expect(tab.locator("#answer")).to_have_text("The sheet has “lyr”: poetry.")
    expect(tab.locator("#warnings")).to_contain_text("true_genre is 'hm'")
    expect(tab.locator("#conflicts")).to_contain_text(f"{SAMPLE_ID}, page {pages[0]}")
    click_button(tab, "Use this tab's: drama")
    wait_until_saved(tab)
    assert list(read_answers(sample_csv).values()) == ["drama", "lyr", "hm", ""]
