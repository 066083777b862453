from pathlib import Path

import pytest
from on_page import report, saved_scores, tab_to

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def page(served_page):
    return served_page


def cell(page, column, row):
    return page.get_by_label(f"{column}, row {row}", exact=True)


def paste(page, target, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    target.press("ControlOrMeta+v")


def test_typing_by_keyboard_alone_shows_the_score(page, expect):
    expect(page.locator("#score")).to_have_text("0.1575")
    tab_to(page, page.get_by_role("button", name="Clear"))
    page.keyboard.press("Enter")
    expect(page.locator("#score")).to_have_text("–")
    page.keyboard.type(".7\nyes\n.4\nno\n.6\nyes\n.3\nno")
    expect(page.locator("#score")).to_have_text("0.125")
    expect(page.locator("[data-scale]")).to_have_text(["0.125", "0.25", "0.5"])
    expect(page.locator("#steps")).to_contain_text("0.5 ÷ 4 = 0.125")
    page.keyboard.press("Shift+Delete")
    expect(page.locator("#score")).to_have_text("0.1367")


def test_a_mistake_shows_beside_its_cell_and_nothing_is_lost(page, expect):
    cell(page, "Chance", 2).fill("<b>likely")
    expect(page.locator("#problem-2")).to_contain_text("'<b>likely' is not a probability")
    expect(cell(page, "Chance", 2)).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#score")).to_have_text("–")
    page.reload()
    expect(cell(page, "Chance", 2)).to_have_value("<b>likely")
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="Undo").click()
    cell(page, "Chance", 2).fill("100%")
    expect(page.locator("#score")).to_have_text("0.135")
    expect(page.locator("#problem-2")).to_be_hidden()


def test_a_paste_replaces_the_example_and_then_adds_to_the_rows(page, expect):
    paste(page, cell(page, "Question", 2), "0.7\tTRUE\n0.4\tFALSE\n")
    expect(page.locator("#score")).to_have_text("0.125")
    paste(page, cell(page, "Chance", 3), "Rain, 100%, yes\nSun, 0%, no")
    expect(page.locator("#score")).to_have_text("0.0625")
    page.locator(".flip").nth(2).click()
    expect(page.locator("#score")).to_have_text("0.3125")


def test_a_paste_with_more_columns_goes_to_the_file_steps(page, expect):
    paste(page, cell(page, "Question", 1), (EXAMPLES / "predictions.csv").read_text("utf-8"))
    expect(page.locator("#found")).to_contain_text("80 forecasts")


def test_the_grid_makes_a_report_with_the_same_score(page, expect):
    for row in (1, 2):
        cell(page, "Question", row).fill('The "same", twice')
    page.get_by_role("button", name="Full report").click()
    expect(report(page)).to_be_visible()
    assert saved_scores(page)["rows"][0]["score"] == pytest.approx(0.1575)


def test_a_stopped_server_loses_nothing(page, expect):
    page.context.set_offline(True)
    cell(page, "Chance", 1).fill("1")
    expect(page.locator("#grid-error")).to_contain_text("not answering")
    expect(cell(page, "Chance", 1)).to_have_value("1")
    assert all("DISCONNECTED" in error for error in page.errors)
    page.errors.clear()


def test_the_calculator_fits_a_small_phone_in_a_wide_font(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.evaluate("document.documentElement.style.font = '16px/1.5 monospace'")
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
