import json
from pathlib import Path

import pytest
from on_page import tab_to

import brierkit as bk

PHONE = {"width": 320, "height": 640}
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"
TABLE = """Question\tProbability\tOutcome\tCategory\tMarket\tDate\tDeadline\tNotes
Rain\t20%\tyes\tweather\t50%\t2025-01-01\t2025-01-10\tdull
Rain\t80%\t\t\t50%\t2025-01-05\t\t
=Goal\t30%\tno\t<b>sport\t10%\t2025-01-04\t2025-01-10\t
"""


@pytest.fixture
def page(served_page):
    return served_page


@pytest.fixture
def scores(page, expect):
    return lambda text: expect(page.locator("#score")).to_have_text(text)


def cell(page, column, row):
    return page.locator(f"[aria-label='{column}, row {row}']")


def button(page, name):
    return page.locator("button:visible", has_text=name)


def paste(page, target, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    target.press("ControlOrMeta+v")


def chances(page):
    return page.locator("#grid [name=p]").evaluate_all("all => all.map(one => one.value).join(' ')")


def report(page):
    return page.frame_locator("#grid-report iframe").locator("main")


def test_the_first_view_is_plain_and_typing_by_keyboard_alone_shows_the_score(page, expect, scores):
    expect(page.locator("#grid li:first-child input:visible")).to_have_count(3)
    expect(page.locator(".actions button:visible")).to_have_text(
        ["Clear", "Example", "Full report"]
    )
    expect(page.locator("select:visible, table:visible")).to_have_count(0)
    scores("0.1575")
    tab_to(page, button(page, "Clear"))
    page.keyboard.press("Enter")
    scores("–")
    page.keyboard.type(".7\nyes\n.4\nno\n.6\nyes\n.3\nno")
    scores("0.125")
    expect(page.locator("[data-scale]")).to_have_text(["0.125", "0.25", "0.5"])
    expect(page.locator("#steps")).to_contain_text("0.5 ÷ 4 = 0.125")
    page.keyboard.press("ControlOrMeta+z")  # takes back the last cell, and no more
    scores("0.1367")
    assert chances(page) == ".7 .4 .6 .3 "
    page.keyboard.press("ControlOrMeta+Shift+z")
    scores("0.125")
    page.keyboard.press("Shift+Delete")
    assert chances(page) == ".7 .4 .6 "


def test_every_column_and_choice_by_keyboard_on_a_phone_in_a_wide_font(page, expect, scores):
    page.set_viewport_size(PHONE)
    page.evaluate("document.documentElement.style.font = '16px/1.5 monospace'")
    assert page.evaluate(OVERFLOW) <= 0
    tab_to(page, page.locator("#more summary"))
    page.keyboard.press("Enter")
    for key in ["Tab", "Space"] * 4:
        page.keyboard.press(key)
    expect(page.locator("#grid-reference")).to_have_value("benchmark")
    tab_to(page, page.locator("#grid-at"))
    page.keyboard.type("24")
    button(page, "Clear").press("Enter")
    page.keyboard.press("Shift+Tab")
    for row in TABLE.splitlines()[1:]:
        page.keyboard.type("\n".join(row.split("\t")[:7]) + "\n")
    scores("0.065")  # (0.04 + 0.09) ÷ 2
    expect(page.locator(".figures [id]")).to_have_text(["+0.50", "2", "100%"])
    expect(page.locator("#by-category tbody tr")).to_contain_text(["<b>sport 1 0.090", "weather"])
    expect(page.locator("#buckets tbody th")).to_have_text(["30–40%", "80–90%"])
    assert page.evaluate(OVERFLOW) <= 0
    page.locator("#more [value=closes]").press("Space")
    expect(page.locator("#grid-at")).to_have_value("")
    scores("0.365")  # with no close, the first forecast counts


def test_every_step_can_be_undone_and_redone(page, scores):
    page.locator(".remove").first.dblclick()
    button(page, "Example").click()
    button(page, "Clear").click()
    seen = [chances(page)]
    for _ in range(4):
        button(page, "Undo").click()
        seen.append(chances(page))
    assert seen == ["", "80% 70% 70% 90% ", "70% 90% ", "70% 70% 90% ", "80% 70% 70% 90% "]
    for expected in reversed(seen[:-1]):
        button(page, "Redo").click()
        assert chances(page) == expected


def test_rows_choices_and_history_survive_a_restart(browser, address, expect):
    first = browser.new_context()
    page = first.new_page()
    page.goto(address)
    paste(page, page.locator("body"), TABLE)
    page.select_option("#grid-at", "last")
    button(page, "Clear").click()
    on_disk = first.storage_state()
    first.close()
    second = browser.new_context(storage_state=on_disk)
    page = second.new_page()
    page.goto(address)
    button(page, "Undo").click()
    expect(page.locator("#score")).to_have_text("0.065")
    expect(cell(page, "Category", 1)).to_have_value("weather")
    second.close()


def test_two_tabs_do_not_overwrite_each_other(page, new_page, address, expect):
    other = new_page()
    other.goto(address)
    cell(other, "Chance", 1).fill("11%")
    expect(cell(page, "Chance", 1)).to_have_value("11%")
    cell(page, "Chance", 2).fill("22%")
    expect(cell(other, "Chance", 2)).to_have_value("22%")
    assert chances(other) == "11% 22% 70% 90% "
    # Once a tab cannot save, the other's rows must not replace its own, nor its own the other's.
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    paste(page, cell(page, "Question", 1), "a,70%,yes\nb,40%,no")
    expect(page.locator("#grid-notice")).to_contain_text("Pasted 2 rows")
    expect(page.locator("#unsaved")).to_be_visible()
    page.evaluate("addEventListener('storage', () => (document.title = 'heard'))")
    cell(other, "Chance", 3).fill("33%")
    expect(page).to_have_title("heard")
    assert chances(page) == "70% 40% "
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")


def test_a_page_brought_back_from_the_cache_takes_up_newer_rows(page):
    state = {"rows": [{"p": "11%"}], "columns": [], "reference": "", "at": ""}
    page.evaluate("state => localStorage.setItem('calculator', state)", json.dumps(state))
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))")
    assert chances(page) == "11% "


def test_a_pasted_table_its_download_and_its_report_agree(page, expect, scores, tmp_path):
    paste(page, page.locator("body"), TABLE)
    scores("0.185")  # ((0.64 × 4 + 0.04 × 6) ÷ 10 + 0.09) ÷ 2
    expect(page.locator("#grid-notice")).to_contain_text("no column for 'Notes'")
    expect(page.locator("#command")).to_contain_text("--reference benchmark")
    with page.expect_download() as download:
        button(page, "Download CSV").press("Enter")
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    assert "\n'=Goal," in path.read_text("utf-8")
    assert bk.score(path).rows["score"].item() == pytest.approx(0.185)
    button(page, "Full report").press("Enter")
    expect(report(page)).to_contain_text("0.185")
    expect(report(page)).to_contain_text("--reference benchmark")
    button(page, "Your rows").press("Enter")
    cell(page, "Chance", 3).fill("10%")
    page.go_back()
    expect(report(page)).to_contain_text("0.145")
    page.reload()
    expect(report(page)).to_contain_text("0.145")
    with page.expect_download() as download:
        page.click("#save-grid-report")
    assert "0.145" in Path(download.value.path()).read_text("utf-8")
    report(page).evaluate("main => (print = () => (main.title += 'printed '), null)")
    button(page, "Print").press("Enter")
    page.keyboard.press("ControlOrMeta+p")
    expect(report(page)).to_have_attribute("title", "printed " * 2)
    button(page, "Your rows").press("Enter")
    page.locator("#more [value=category]").press("Space")
    button(page, "Download CSV").press("Enter")
    expect(page.locator("#grid-notice")).to_contain_text("what you typed under “Category”")


def test_a_whole_table_replaces_the_rows_and_lines_under_them_are_added(page, expect, scores):
    cell(page, "Chance", 4).fill("55%")
    paste(page, cell(page, "Question", 2), "Win game 1,70%,yes\nWin game 2,40%,no")
    scores("0.125")
    paste(page, cell(page, "Chance", 3), "Rain, 100%, yes\nSun, 0%, no")
    scores("0.0625")
    page.locator(".flip").nth(2).click()
    scores("0.3125")
    paste(page, cell(page, "Question", 1), "0.9\tTRUE\n0.1\tFALSE\n")
    scores("0.01")
    expect(page.locator("#grid-notice")).to_contain_text("2 rows in place of 4")
    button(page, "Keep both").click()
    assert chances(page) == "70% 40% 100% 0% 0.9 0.1 "


def test_one_line_or_one_column_can_be_pasted(page, expect, scores):
    paste(page, cell(page, "Question", 1), "It rains, 70%, yes")  # amid the example's text
    scores("0.09")
    expect(cell(page, "Question", 1)).to_have_value("It rains")
    paste(page, cell(page, "Question", 2), "Sun, or not")
    paste(page, cell(page, "Chance", 1), "0,9\n0,4")
    scores("0.01")
    expect(cell(page, "Question", 2)).to_have_value("Sun, or not")
    assert chances(page) == "0,9 0,4 "


def test_a_table_that_the_grid_cannot_hold_goes_to_the_file_steps(page, expect):
    paste(page, cell(page, "Question", 1), "question,who,p,outcome\na,x,.7,1\na,y,.9,1")
    expect(page.locator("#found")).to_contain_text("2 forecasters")


def test_an_update_with_no_date_asks_which_forecast_counts(page, expect, scores):
    cell(page, "Question", 2).fill("the parcel arrives")
    expect(page.locator("#problem-2")).to_contain_text("Row 1 has the same question")
    button(page, "Count the last").press("Enter")
    scores("0.1967")
    expect(page.locator("#grid-at")).to_have_value("last")


def test_a_mistake_far_down_and_a_paste_past_the_limit_are_told_in_view(page, expect):
    page.set_viewport_size(PHONE)
    rows = [{"p": "<b>likely" if n == 24 else "70%", "outcome": "yes"} for n in range(30)]
    state = {"rows": rows, "columns": [], "reference": "", "at": ""}
    page.evaluate("state => localStorage.setItem('calculator', state)", json.dumps(state))
    page.reload()
    expect(page.locator("#grid-error")).to_contain_text("Correct row 25")
    expect(page.locator("#grid-error")).to_be_in_viewport(ratio=1)
    button(page, "Full report").click()
    expect(cell(page, "Chance", 25)).to_be_focused()
    expect(cell(page, "Chance", 25)).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#problem-25")).to_contain_text("'<b>likely' is not a probability")
    paste(page, cell(page, "Chance", 2), "10%\n" * 500)
    expect(page.locator("#grid-notice")).to_contain_text("holds 500")
    expect(page.locator("#grid-notice")).to_be_in_viewport(ratio=1)
    button(page, "Go to row 25").click()
    page.keyboard.type("70")
    expect(page.locator("#score")).to_have_text("0.09")
    expect(page.locator("#problem-25")).to_be_hidden()


def test_a_stopped_server_loses_nothing_and_is_found_again(page, expect, scores):
    held = []
    page.route("**/page/calculate", lambda route: held.append(route), times=1)
    cell(page, "Chance", 2).fill("50%")
    expect(page.locator(".calculator.stale")).to_be_visible()  # while the answer is late
    held[0].continue_()
    scores("0.1975")
    expect(page.locator(".calculator.stale")).to_be_hidden()
    page.context.set_offline(True)
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    assert "dry,50%,yes" in Path(download.value.path()).read_text("utf-8")
    cell(page, "Chance", 2).fill("100%")
    expect(page.locator("#grid-error")).to_contain_text("not answering")
    page.context.set_offline(False)
    scores("0.135")
    expect(page.locator("#grid-error")).to_be_hidden()
    assert all("DISCONNECTED" in error for error in page.errors)
    page.errors.clear()
