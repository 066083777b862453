"""Which files and options are in use. Every test here is by keyboard, at 320 px, in a wide font."""

import re
from pathlib import Path

import polars as pl
import pytest
from on_page import report, tab_to
from readers.support import workbook

FIRST = "id,prob,label\n1,.9,1\n2,.2,0\n3,.6,1\n"  # 0.07
SECOND = "id,xgb,label\n1,.7,1\n2,.4,0\n3,.5,1\n"  # 0.1667
UPDATED = "question,p,outcome,time\na,.5,1,2025-01-01\na,.9,1,2025-01-05\nb,.2,0,2025-01-02\n"
DROP = """(body, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture
def page(served_page):
    served_page.set_viewport_size({"width": 320, "height": 640})
    served_page.evaluate("document.documentElement.style.font = '16px/1.5 monospace'")
    press(served_page, served_page.get_by_role("link", name="Score a file"))
    yield served_page
    assert_fits(served_page)


@pytest.fixture
def finds(page, expect):
    return lambda text: expect(page.locator("#found")).to_contain_text(text)


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0


def press(page, target, key="Enter"):
    """Tab to a control, or to the button of this name, and press a key."""
    if isinstance(target, str):
        target = page.get_by_role("button", name=target)
    tab_to(page, target)
    box = target.bounding_box()
    assert 0 <= box["x"] < box["x"] + box["width"] <= 320
    assert_fits(page)
    page.keyboard.press(key)


def select(page, selector, typed):
    tab_to(page, page.locator(selector))
    page.keyboard.type(typed)


def add(page, name, content):
    content = content.encode() if isinstance(content, str) else content
    page.set_input_files("#picker", {"name": name, "mimeType": "text/csv", "buffer": content})


def make_report(page, expect):
    press(page, "Make the report")
    expect(page.locator("#report h2")).to_be_focused()
    expect(report(page)).to_be_visible()


def downloaded(page, name):
    press(page, page.get_by_text("Download tables"))
    with page.expect_download() as download:
        press(page, f"{name} as csv")
    return pl.read_csv(Path(download.value.path()))


def test_two_models_with_different_headers_open_with_which_is_better(page, expect, finds):
    add(page, "first.csv", FIRST)
    finds("3 forecasts")
    add(page, "second.csv", SECOND)
    finds("6 forecasts by 2 forecasters")
    press(page, page.locator("#role-p"), "End")  # Several columns…
    for name in ("prob", "xgb"):
        expect(page.locator("#several").get_by_label(name, exact=True)).to_be_checked()
    press(page, "Use these columns")
    finds("6 forecasts by 2 forecasters")
    make_report(page, expect)
    expect(page.locator("#made-from")).to_have_text(
        "Made from first.csv and second.csv. Probability: prob,xgb."
    )
    expect(report(page).locator(".lead").first).to_contain_text(re.compile("first.*second"))
    assert abs(downloaded(page, "compare")["difference"][0]) == pytest.approx(0.5 / 3 - 0.07)


def test_a_report_is_of_the_present_options_or_else_marked(page, expect, finds):
    add(page, "log.csv", UPDATED)
    finds("3 forecasts")
    select(page, "#timing", "First")
    held = []
    page.route("**/page/report", lambda route: held.append(route), times=1)
    press(page, "Make the report")
    press(page, page.locator("#timing"), "ArrowDown")  # Last forecast, while it is scoring
    held[0].continue_()
    expect(page.locator("#made-from")).to_contain_text("Timing: Last forecast")
    assert downloaded(page, "score")["score"][0] == pytest.approx((0.01 + 0.04) / 2)
    expect(page.locator("#outdated")).to_be_hidden()
    press(page, page.locator("#timing"), "ArrowUp")
    expect(page.locator("#outdated")).to_be_visible()
    expect(page.locator("#made-from")).to_contain_text("Timing: Last forecast")
    press(page, "Make it again")
    expect(page.locator("#outdated")).to_be_hidden()
    assert downloaded(page, "score")["score"][0] == pytest.approx((0.25 + 0.04) / 2)


def test_a_second_file_of_one_name_is_kept_beside_the_first(page, expect, finds):
    add(page, "out.csv", FIRST)
    finds("3 forecasts")
    add(page, "out.csv", FIRST)
    expect(page.locator("#files-notice")).to_contain_text("Already here")
    add(page, "out.csv", SECOND)
    finds("6 forecasts by 2 forecasters")
    expect(page.locator("#chosen b")).to_have_text(["out.csv", "out (2).csv"])
    press(page, "Replace out.csv instead")
    finds("70% chance")
    expect(page.locator("#chosen b")).to_have_text(["out.csv"])


def test_a_file_dropped_on_the_report_is_in_view_and_old_roles_go(page, expect, finds):
    add(page, "odd.csv", "alpha,beta\n70,yes\n40,no\n")
    select(page, "#role-p", "a")
    finds("2 forecasts")
    make_report(page, expect)
    report(page).evaluate(DROP, ["next.csv", FIRST])
    expect(page.locator("#files-notice")).to_contain_text("together with odd.csv")
    expect(page.locator("#files-notice")).to_be_in_viewport()
    expect(page.locator("#outdated")).to_be_visible()
    press(page, "Use only next.csv")
    finds("3 forecasts")
    expect(page.locator("#files-notice")).to_contain_text("has gone: Probability: alpha")
    expect(page.locator("#made-from")).to_have_text("Made from odd.csv. Probability: alpha.")


def test_readings_are_choices_that_differ_and_can_be_taken_back(page, expect, finds):
    add(page, "log.csv", "question,p,outcome,date\na,.5,1,01/02/2025\na,.6,1,02/01/2025\n")
    choices = page.get_by_role("group", name="Which is right?").get_by_role("button")
    row = "Row 2: 50% chance of yes.*"
    expect(choices).to_have_text([re.compile(f"{row}{part} first") for part in ("Month", "Day")])
    press(page, choices.last)
    finds("2 forecasts")
    press(page, "Unset Day first")
    expect(choices).to_have_count(2)


def test_a_sheet_is_chosen_from_a_list(page, expect, finds):
    sheets = {name: [["p", "outcome"], [n / 10, 1]] for n, name in enumerate("abcde", 1)}
    add(page, "book.xlsx", workbook(sheets))
    press(page, "“Sheet”")
    page.keyboard.type("e")
    finds("50% chance")
    expect(page.locator("#sheet")).to_be_focused()
    expect(page.locator(".caption").first).to_contain_text("book.xlsx (e)")


def test_several_columns_keeps_its_ticks(page, expect, finds):
    add(page, "wide.csv", "question,ann,bob,cy,outcome\na,.5,.3,.9,1\nb,.1,.2,.3,0\n")
    press(page, page.locator("#role-p"), "End")
    for name in ("question", "ann", "bob", "cy", "outcome"):
        box = page.locator("#several").get_by_label(name, exact=True)
        if box.is_checked() != (name in ("ann", "cy")):
            press(page, box, "Space")
    press(page, page.locator("#each-column"), "ArrowDown")
    press(page, "Use these columns")
    finds("4 forecasts by 2 forecasters")
    press(page, page.locator("#role-p"), "End")
    expect(page.locator("#several label:has(input:checked)")).to_have_text(["ann", "cy"])
    expect(page.locator("#each-column")).to_have_value("forecasters")


def test_a_contests_standings_can_be_downloaded(page, expect, finds):
    rows = ["a,Ann,.8,1", "b,Ann,.3,0", "a,Bob,.9,1"]
    add(page, "entries.csv", "\n".join(["question,forecaster,p,outcome", *rows]))
    press(page, page.locator("#contest [name=contest]"), "Space")
    expect(page.locator("#contest [name=deadline]")).to_be_visible()
    make_report(page, expect)
    standings = downloaded(page, "standings")
    assert standings["forecaster"].to_list() == ["Ann", "Bob"]
    assert standings["score"].to_list() == pytest.approx([(0.04 + 0.09) / 2, (0.01 + 0.25) / 2])


def test_recalibrated_probabilities_are_of_the_reports_own_files(page, expect, finds):
    add(page, "bold.csv", "p,outcome\n" + ".9,1\n.9,1\n.9,1\n.9,0\n.9,0\n" * 20 + ".9,\n")
    finds("101 forecasts")
    make_report(page, expect)
    press(page, "Remove bold.csv")
    table = downloaded(page, "recalibrated probabilities")
    assert table["p_recalibrated"].to_list() == pytest.approx([0.6] * 101, abs=0.05)
    expect(page.locator("#recalibration")).to_contain_text("When you feel 90%, say 6")


def test_it_is_the_report_that_prints_and_not_its_first_screen(page, expect, finds):
    add(page, "log.csv", FIRST)
    make_report(page, expect)
    main = report(page)
    main.evaluate("main => (onbeforeprint = () => (main.title += 'printed '), null)")
    press(page, "Print")
    expect(main).to_have_attribute("title", "printed ")
    # Chromium ignores a second call that soon follows the first.
    main.evaluate("() => (print = onbeforeprint, null)")
    page.keyboard.press("ControlOrMeta+p")
    expect(main).to_have_attribute("title", "printed " * 2)
    main.locator("nav a").first.press("ControlOrMeta+p")
    expect(main).to_have_attribute("title", "printed " * 3)
    page.emulate_media(media="print")
    expect(page.locator("#report iframe")).to_be_hidden()
    expect(page.locator("#report .on-paper")).to_be_visible()


def test_reading_goes_on_when_the_server_is_back(page, expect, finds):
    page.route("**/page/columns", lambda route: route.fulfill(body=""), times=1)
    add(page, "log.csv", FIRST)
    expect(page.locator("#columns-error")).to_contain_text("not answering")
    finds("3 forecasts")
    expect(page.locator("#columns-error")).to_be_hidden()
