"""What a user does on the page, for the browser tests."""

import json
from pathlib import Path

import pytest

PRECEDING = 2  # a bit of the DOM's compareDocumentPosition


def tab_to(page, target):
    for _ in range(80):
        position = target.evaluate("one => document.activeElement.compareDocumentPosition(one)")
        if position == 0:
            return
        page.keyboard.press("Shift+Tab" if position & PRECEDING else "Tab")
    pytest.fail(f"The Tab key does not reach {target}")


def report(page):
    return page.frame_locator("#report iframe").locator("main")


def saved_scores(page):
    page.get_by_text("Download tables").click()
    with page.expect_download() as download:
        page.get_by_label("score as json", exact=True).click()
    return json.loads(Path(download.value.path()).read_bytes())
