"""The page's main paths in a stock Firefox, driven through Marionette.

It is the one named in BRIERKIT_FIREFOX, or the one on PATH. Without it these tests skip.
"""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pypdf
import pytest

marionette = pytest.importorskip("marionette_driver.marionette", reason="no marionette-driver")

EXAMPLES = Path(__file__).parents[2] / "examples"
CONTROL, SHIFT, ENTER = "\ue009", "\ue008", "\ue007"  # as WebDriver writes these keys
PRINTER = "print.printer_Mozilla_Save_to_PDF"
PREFERENCES = {
    "marionette.port": 0,
    # The page is at a numeric address, and no name can be looked up.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "nimbus.rollouts.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "services.settings.server": "data:,",
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "ui.prefersReducedMotion": 1,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "print.always_print_silent": True,
    "print_printer": "Mozilla Save to PDF",
    f"{PRINTER}.print_to_file": True,
}
DROP = """
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([arguments[1]], arguments[0]));
    const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
    document.body.dispatchEvent(drop);
"""


def wait_for(look, what):
    deadline = time.monotonic() + 60
    while not (found := look()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}"
        time.sleep(0.1)
    return found


def content_of(path):
    return path.read_bytes() if path.exists() else b""


class Tab:
    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder

    def run(self, script, *arguments):
        return self.driver.execute_script(script, arguments, sandbox=None)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def shows(self, selector, text):
        script = """const one = document.querySelector(arguments[0]);
            return one?.checkVisibility() && one.innerText.includes(arguments[1])"""
        wait_for(lambda: self.run(script, selector, text), f"{text!r} in {selector}")

    def type(self, text):
        self.driver.actions.sequence("key", "keyboard").send_keys(text).perform()

    def chord(self, *keys):
        actions = self.driver.actions.sequence("key", "keyboard")
        for key in keys:
            actions.key_down(key)
        for key in reversed(keys):
            actions.key_up(key)
        actions.perform()

    def copy(self, text):
        self.run(
            """const area = document.body.appendChild(document.createElement("textarea"));
            area.value = arguments[0];
            area.onblur = () => area.remove();
            area.focus();
            area.select();""",
            text,
        )
        self.chord(CONTROL, "c")

    def enter_report(self, holder):
        frame = f"{holder} iframe"
        wait_for(lambda: self.run("return document.querySelector(arguments[0])?.src", frame), frame)
        self.driver.switch_to_frame(self.find(frame))

    def saved(self, name):
        return wait_for(lambda: content_of(self.folder / name), name).decode()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    names = [name] if (name := os.environ.get("BRIERKIT_FIREFOX")) else ["firefox-esr", "firefox"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Firefox was not found: put it on PATH, or name it in BRIERKIT_FIREFOX")
    profile, folder = tmp_path_factory.mktemp("profile"), tmp_path_factory.mktemp("saved")
    preferences = PREFERENCES | {
        "browser.download.dir": str(folder),
        f"{PRINTER}.print_to_filename": str(folder / "printed.pdf"),
    }
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in preferences.items())
    (profile / "user.js").write_text("\n".join(lines), "utf-8")
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen([*command, "about:blank"]) as process:
        try:
            port = wait_for(lambda: content_of(profile / "MarionetteActivePort"), "Firefox")
            driver = marionette.Marionette("127.0.0.1", port=int(port))
            driver.start_session()
            yield Tab(driver, folder)
            driver.delete_session()
        finally:
            process.terminate()


@pytest.fixture
def tab(firefox, address):
    firefox.driver.navigate(address)
    firefox.shows("#score", "0.1575")
    yield firefox
    firefox.driver.switch_to_frame()
    firefox.run("localStorage.clear()")
    firefox.driver.navigate("about:blank")


def test_typing_undoing_and_reloading(tab):
    tab.find("#clear").click()
    tab.type(ENTER.join([".7", "yes", ".4", "no", ".6", "yes", ".3", "no"]))
    tab.shows("#score", "0.125")
    tab.chord(CONTROL, "z")
    tab.shows("#score", "0.1367")
    tab.chord(CONTROL, SHIFT, "z")
    tab.shows("#score", "0.125")
    tab.driver.refresh()
    tab.shows("#score", "0.125")
    tab.find("#undo").click()
    tab.shows("#score", "0.1367")


def test_a_paste_reaches_a_report_and_can_be_undone(tab):
    tab.copy("Question\tChance\tOutcome\tCategory\nRain\t80%\tyes\tsky\nGoal\t40%\tno\tsport\n")
    tab.find("[aria-label='Question, row 1']").click()
    tab.chord(CONTROL, "v")
    tab.shows("#result", "sport")
    assert tab.find("#score").text == "0.1"
    tab.find("#to-report").click()
    tab.enter_report("#grid-report")
    tab.shows("main", "sport")
    tab.driver.switch_to_frame()
    tab.find("#to-grid").click()
    tab.chord(CONTROL, "z")
    tab.shows("#score", "0.1575")


def test_dropped_files_reach_a_report_that_saves_and_prints_whole(tab):
    tab.run(DROP, "model-a.csv", (EXAMPLES / "model-a.csv").read_text("utf-8"))
    tab.shows("#found", "400 forecasts")
    tab.find("#picker").send_keys(str(EXAMPLES / "model-b.csv"))
    tab.shows("#found", "800 forecasts by 2 forecasters")
    tab.find("#make").click()
    tab.shows("#made-from", "model-a.csv and model-b.csv")
    tab.enter_report("#report")
    tab.shows("main", "model-a is better than model-b")
    assert tab.find("figure svg").rect["height"] > 50
    tab.driver.switch_to_frame()

    tab.find("#save").click()
    assert "model-a is better" in tab.saved("report.html")
    tab.find("#report [data-print]").click()
    pdf = tab.folder / "printed.pdf"
    wait_for(lambda: b"%%EOF" in content_of(pdf), "the printed report")
    first, *_, last = (page.extract_text() for page in pypdf.PdfReader(pdf).pages)
    assert "model-a is better" in " ".join(first.split())
    assert "brierkit report model-a.csv model-b.csv" in " ".join(last.split())

    tab.enter_report("#report")
    tab.run(DROP, "next.csv", "p,outcome\n.7,yes\n")
    tab.driver.switch_to_frame()
    tab.shows("#files-notice", "Added next.csv")
    tab.shows("#outdated", "Out of date")
