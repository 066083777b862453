from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from brierkit.api import wording
from brierkit.errors import BrierkitError
from brierkit.views.spelling import FLAG, in_python

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def messages_as_written():
    """Let tests see the flags that the source writes, and check the Python form of each message.

    Every error, note and verdict that a public function gives any test is also respelled as a
    program would get it. No flag may be left.
    """
    call = wording.call_from_python

    def checked_call(function, groups, arguments, options):
        try:
            output = call(function, groups, arguments, options)
        except BrierkitError as error:
            check_python_form(str(error), groups)
            raise
        notes = [note.message for note in getattr(output, "notes", ())]
        for text in [*notes, vars(output).get("verdict", "")]:
            check_python_form(text, groups)
        return output

    with pytest.MonkeyPatch.context() as patch, wording.keeping_flags():
        patch.setattr(wording, "call_from_python", checked_call)
        yield


def check_python_form(text, groups):
    respelled = in_python(text, groups)
    left = [found["flag"] for found in FLAG.finditer(respelled) if found["flag"]]
    assert not left, f"A Python caller would read: {respelled}"


@pytest.fixture(scope="session")
def shared():
    """The folder of real forecasts that lies beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs ../shared/data, whose files carry no licence to ship")
    return SHARED_DATA
