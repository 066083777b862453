import re
from pathlib import Path

import pytest
from on_page import report, saved_scores, tab_to

EXAMPLES = Path(__file__).parents[2] / "examples"
HOSTILE = "</script><script>alert(1)</script><img src=x onerror=alert(2)>\"'"


@pytest.fixture
def page(served_page):
    return served_page


def upload(page, text, name="mine.csv"):
    page.get_by_role("link", name="Score a file").click()
    page.set_input_files("#picker", {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def test_two_files_reach_a_report_by_keyboard_alone(page, expect):
    tab_to(page, page.get_by_role("link", name="Score a file"))
    page.keyboard.press("Enter")
    with page.expect_file_chooser() as chooser:  # it takes a moment to start listening
        tab_to(page, page.locator("#picker"))
        page.keyboard.press("Space")
    chooser.value.set_files([EXAMPLES / "questions.csv", EXAMPLES / "forecasts.csv"])
    expect(page.locator("#found")).to_contain_text("by 24 forecasters")
    for name, typed in {"timing": "Last", "reference": "crowd", "by": "category"}.items():
        tab_to(page, page.locator(f"#{name}"))
        page.keyboard.type(typed)
    tab_to(page, page.locator("#make"))
    page.keyboard.press("Enter")
    expect(report(page)).to_contain_text("entrant-01")
    charts = report(page).locator("figure svg:visible")
    assert charts.count() >= 3
    assert all(chart.bounding_box()["height"] > 50 for chart in charts.all())
    tab_to(page, page.locator("#save"))
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert "entrant-01" in Path(download.value.path()).read_text("utf-8")
    assert download.value.suggested_filename == "report.html"
    for flag in ("--at last", "--reference crowd", "--by category"):
        expect(report(page).locator("pre")).to_contain_text(flag)


def test_columns_that_were_not_detected_can_be_chosen(page, expect):
    upload(page, "alpha,beta\n70,yes\n40,no\n")
    page.locator("#columns-error").get_by_role("button", name="“Probability”").click()
    expect(page.locator("#role-p")).to_be_focused()
    page.select_option("#role-p", "alpha")
    expect(page.locator("#found")).to_contain_text("2 forecasts")
    expect(page.locator("#role-outcome")).to_have_value("beta")
    page.click("#make")
    expect(report(page)).to_be_visible()
    assert saved_scores(page)["rows"][0]["score"] == pytest.approx(0.125)


def test_several_columns_can_hold_the_probabilities(page, expect):
    upload(page, "H,D,A,outcome\n.5,.3,.2,H\n")
    page.select_option("#role-p", label="Several columns…")
    for name in "HDA":
        page.locator("#several").get_by_label(name, exact=True).check()
    page.click("#use-several")
    page.click("#make")
    expect(report(page)).to_be_visible()
    assert saved_scores(page)["rows"][0]["score"] == pytest.approx(0.38)


def test_an_error_leads_to_the_option_that_mends_it(page, expect):
    upload(page, "p,outcome\n.7,yes\n.4,no\nlikely,no\n")
    expect(page.locator("#columns-error")).to_contain_text("mine.csv, row 4")
    expect(page.locator("#remedies [name=skip_invalid]")).to_be_visible()
    page.get_by_role("button", name="“Skip invalid”").click()
    page.keyboard.press("Space")
    expect(page.locator("#found")).to_contain_text("2 forecasts")
    expect(page.locator("#found")).to_contain_text("1 invalid")


def test_a_reading_is_chosen_with_a_click(page, expect):
    upload(page, "home,away,prob,winner\nElm,Oak,0.7,Elm\nAsh,Elm,0.4,Elm\nOak,Ash,0.5,Ash\n")
    readings = page.locator("#columns-error .reading")
    expect(readings).to_contain_text(["winner = home", "winner = away", "winner = 'elm'"])
    readings.first.click()
    expect(page.locator("#example-row")).to_contain_text("Row 2: 70%")
    expect(page.locator("#columns-error")).to_be_hidden()
    page.click("#make")
    expect(report(page)).to_be_visible()
    assert saved_scores(page)["rows"][0]["score"] == pytest.approx((0.09 + 0.16 + 0.25) / 3)


def test_a_file_over_the_limit_leaves_the_others_in_place(page, expect):
    upload(page, "p,outcome\n.7,yes\n")
    expect(page.locator("#found")).to_contain_text("1 forecast")
    upload(page, "0" * 1_000_001, "big.csv")
    expect(page.locator("#files-error")).to_contain_text("limit of 1 MB")
    expect(page.locator("#chosen li")).to_have_text([re.compile("mine.csv")])


def test_the_sample_fits_a_small_phone_and_is_never_mixed_with_a_real_file(page, expect):
    page.set_viewport_size({"width": 320, "height": 640})
    page.get_by_role("link", name="Score a file").click()
    page.click("#sample")
    expect(page.locator("#found")).to_contain_text("80 forecasts")
    page.get_by_text("All options").click()
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
    page.evaluate("""() => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File(["p,outcome\\n.7,yes"], "mine.csv"));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }""")
    expect(page.locator("#found")).to_contain_text("Found 1 forecast")


def test_markup_stays_text(page, expect):
    text = HOSTILE.replace('"', '""')
    lines = [f'question,forecaster,"kind{text}",p,outcome']
    lines += [
        f'"{n}{text}","{who}{text}","{n % 2}{text}",.{n},{n // 5}' for n in range(9) for who in "ab"
    ]
    upload(page, "\n".join(lines), "<img src=x onerror=alert(3)>.csv")
    expect(page.locator(".preview")).to_contain_text(HOSTILE[:40])
    page.select_option("#by", f"kind{HOSTILE}")
    page.click("#make")
    expect(report(page)).to_contain_text(HOSTILE[:30])
    dot = report(page).locator("#categories [aria-roledescription=circle]:visible").first
    dot.scroll_into_view_if_needed()  # scrolling hides a tooltip
    dot.hover()
    expect(page.frame_locator("#report iframe").locator("#tip")).to_contain_text(HOSTILE)
    assert page.locator("main img").count() == report(page).locator("img").count() == 0
