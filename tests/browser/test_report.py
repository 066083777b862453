"""The report, opened from a file in a real browser."""

import pytest
from samples import CASES, HOSTILE, TOURNAMENT, crowd

import brierkit as bk

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 900}
OUTSIDE = """(svg) => {
    const frame = svg.getBoundingClientRect();
    const outside = (box) => box.left < frame.left - 6 || box.right > frame.right + 6;
    return [...svg.querySelectorAll("text")].filter((text) => text.getAttribute("opacity") != "0"
        && outside(text.getBoundingClientRect())).map((text) => text.textContent);
}"""
OVERFLOWING = "(all) => all.filter((box) => box.scrollWidth > box.clientWidth).length"
A4 = {"width": 673, "height": 1002}  # inside the margins


def awkward_name(number):
    if number % 2:
        return f"Department_of_Applied_Forecasting_and_Analysis_{number}"
    return f"person{number}@example.com"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    cases = {
        "tournament": TOURNAMENT,
        "hostile": CASES["hostile"],
        "many": {"source": crowd(120, 6, 1)},
        "awkward": {"source": crowd(40, 30, 1, name=awkward_name)},
    }
    for name, options in cases.items():
        bk.report(**options).save(folder / f"{name}.html")
    return {name: (folder / f"{name}.html").as_uri() for name in cases}


def column(page, number):
    return page.locator(f"#roster tbody td:nth-child({number})").all_inner_texts()


def hovered(page, within):
    """The tooltip of each dot with a name in it, as the mouse reaches it."""
    tips = []
    scroll = "(e) => new Promise((done) => (e.scrollIntoView(), requestAnimationFrame(done)))"
    page.locator(f"{within}:has([aria-roledescription=circle])").first.evaluate(
        scroll
    )  # scrolling hides a tooltip
    for dot in page.locator(f"{within} [aria-roledescription=circle]").all():
        if any(text in dot.get_attribute("aria-label") for text in HOSTILE):
            dot.hover(force=True)
            tips.append(page.inner_text("#tip:visible"))
            assert page.locator("#tip *").count() == 0
    return tips


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.parametrize("name", ["tournament", "hostile"])
def test_every_chart_draws_and_fits_and_nothing_is_requested(new_page, reports, name, viewport):
    page = new_page(viewport=viewport)
    page.goto(reports[name])
    page.get_by_text("Technical charts").click()
    charts = page.locator("section figure svg:visible")
    # The tournament's forecasts gain from recalibration, which adds a chart.
    expected = 12 if name == "tournament" else 11
    assert charts.count() == page.locator("section figure:visible").count() == expected
    marks = "(all) => all.map((svg) => svg.querySelectorAll('.role-mark path').length)"
    assert all(charts.evaluate_all(marks))
    assert charts.evaluate_all(f"(all) => all.flatMap({OUTSIDE})") == []
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    scrollers = "#calls .scroll" if name == "hostile" else "section .scroll"  # wide tables scroll
    assert page.locator(scrollers).evaluate_all(OVERFLOWING) == 0
    assert page.requests == [reports[name]]


def test_the_leaderboard_works_by_keyboard_alone(page, reports):
    page.goto(reports["many"])

    def tab_to(text):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent.trim()").startswith(text):
                return page.keyboard.press("Enter")
        return pytest.fail(f"Tab never reached {text}")

    tab_to("Leaderboard")
    page.keyboard.press("Tab")
    page.keyboard.type("MODEL-11")
    assert sorted(column(page, 2)) == ["model-11", *(f"model-11{n}" for n in range(10))]
    tab_to("Forecaster")
    page.keyboard.press("Enter")
    assert column(page, 2)[::10] == ["model-119", "model-11"]
    tab_to("model-118")
    assert page.inner_text("#view-name") == "model-118"
    page.keyboard.press("Escape")
    assert page.is_hidden("#view")
    assert page.evaluate("document.activeElement.textContent") == "model-118"


def test_figures_sort_as_numbers_and_more_rows_follow(page, reports):
    page.goto(reports["many"])
    page.get_by_role("button", name="Show more").click()
    assert column(page, 1) == [str(rank) for rank in range(1, 101)]
    page.get_by_role("button", name="Rank", exact=True).dblclick()
    assert column(page, 1) == [str(rank) for rank in range(120, 20, -1)]
    page.fill("#search", "nobody")
    assert "No name matches" in page.inner_text("#leaderboard [role=status]")


def test_a_view_shows_that_forecasters_own_figures(page, reports):
    page.goto(reports["tournament"])
    page.get_by_role("button", name="entrant-03").click()
    own = bk.calibration(**TOURNAMENT, forecaster="entrant-03", bins=10).rows.row(0, named=True)
    assert f"Score\n{own['score']:.3f}" in page.inner_text("#view-figures")
    dots = "(all) => all.map((dot) => [dot.cx.baseVal.value, 100 - dot.cy.baseVal.value])"
    assert page.locator("#view-buckets circle").evaluate_all(dots) == [
        pytest.approx([100 * bucket["mean_p"], 100 * bucket["observed"]], abs=0.51)
        for bucket in own["buckets"]
    ]
    assert page.locator("#view-calls tbody tr").count() == 6


def test_markup_in_names_questions_and_categories_stays_text(page, reports):
    page.goto(reports["hostile"])
    assert sorted(column(page, 2)) == sorted(HOSTILE)
    assert sorted(page.locator("#categories tbody td.text").all_inner_texts()) == sorted(HOSTILE)
    for section in ("scorecard", "calibration", "categories", "calls", "leaderboard"):
        tips = hovered(page, f"#{section} .wide")
        assert all(any(text in tip for tip in tips) for text in HOSTILE), section
    page.get_by_role("button", name=HOSTILE[1]).click()
    assert page.inner_text("#view-name") == HOSTILE[1]
    page.keyboard.press("Escape")
    page.get_by_role("button", name=HOSTILE[0]).click()
    questions = page.locator("#view-calls td:first-child").all_inner_texts()
    assert questions
    assert all(question.rpartition(" ")[0] in HOSTILE for question in questions)
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_dark_screens_get_light_ink_and_paper_never_does(new_page, reports):
    page = new_page(color_scheme="dark")
    page.goto(reports["tournament"])

    def brightness():
        label = page.locator("#scorecard .wide .role-legend-label text").first
        colours = label.evaluate("(e) => [getComputedStyle(e).fill, getComputedStyle(e).color]")
        return [int(colour[4:].split(",")[0]) for colour in colours]

    assert min(brightness()) > 200
    page.emulate_media(media="print")
    assert max(brightness()) < 50
    assert page.is_hidden("#search")


def test_on_a_phone_long_names_leave_room_and_a_whole_address_is_found(new_page, reports):
    page = new_page(viewport=PHONE)
    page.goto(reports["awkward"])
    assert page.locator("#leaderboard .scroll").evaluate_all(OVERFLOWING) == 0
    for typed in ("Person2@example.com", "person2@exa", "person2@"):
        page.fill("#search", typed)
        assert column(page, 2) == ["person2@…"]
    page.set_viewport_size({"width": 320, "height": 640})
    lines = """(figure) => {
        figure.textContent = "+0.000099";
        return figure.offsetHeight / parseFloat(getComputedStyle(figure).lineHeight);
    }"""
    assert round(page.locator(".figures b").first.evaluate(lines)) == 1


def test_paper_gets_every_column_row_and_chart(new_page, reports):
    page = new_page(viewport=A4, media="print")
    page.goto(reports["awkward"])
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(column(page, 1)) == 40
    assert page.locator(".scroll").evaluate_all(OVERFLOWING) == 0
    shown = "(all) => all.filter((each) => each.checkVisibility()).length"
    assert page.locator("details svg").evaluate_all(shown) == 2
    # Chromium repeats a table's headings on later pages, but not a box inside them.
    assert page.locator("#roster th button").evaluate_all(shown) == 0
    assert "Forecaster" in page.inner_text("#roster thead")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert len(column(page, 1)) == 25


def test_it_reads_without_scripts(new_page, reports):
    page = new_page(scripts=False)
    page.goto(reports["many"])
    assert len(column(page, 1)) == 25
    assert page.locator("#calibration svg:visible").count() == 2
    page.get_by_text("Technical charts").click()
    assert page.locator("#calibration svg:visible").count() == 4
    assert page.is_hidden("#search")


def test_its_policy_refuses_requests_even_for_a_file_beside_it(page, reports):
    page.goto(reports["many"])
    refused = """() => new Promise((done) => {
        addEventListener("securitypolicyviolation", (event) => done(event.effectiveDirective));
        new Image().src = "beside.png";
    })"""
    with page.expect_console_message():
        assert page.evaluate(refused) == "img-src"
    page.errors.clear()


def test_a_chart_saved_as_html_keeps_questions_as_text_in_its_tooltips(page, tmp_path):
    bk.score(CASES["hostile"]["source"], by="question", pooled=True).plot().save(
        path := tmp_path / "chart.html"
    )
    page.goto(path.as_uri())
    tips = hovered(page, ".wide")
    assert {tip.rpartition(": ")[0] for tip in tips} == {f"{HOSTILE[n % 4]} {n}" for n in range(12)}
    assert len(page.requests) == 1
