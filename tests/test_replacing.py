"""A report written over an earlier one keeps what the user set up around it."""

import os
import stat

import pytest

from brierkit import UsageError
from brierkit.files import SIGNATURE, replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")

OLD, NEW = f"old {SIGNATURE}", f"new {SIGNATURE}"


@pytest.fixture
def report(tmp_path):
    (path := tmp_path / "report.html").write_text(OLD)
    return path


def write(path):
    with replacing(path) as scratch:
        scratch.write_text(NEW)


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_the_mode_is_kept_but_not_the_time(report, mode):
    report.chmod(mode)
    os.utime(report, (0, 0))
    write(report)
    assert (report.read_text(), stat.S_IMODE(report.stat().st_mode)) == (NEW, mode)
    assert report.stat().st_mtime > 0


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_a_link_is_kept_and_its_target_written(report, make_link):
    make_link(report, link := report.with_name("latest.html"))
    write(link)
    assert link.samefile(report) and report.read_text() == NEW
    assert sorted(report.parent.iterdir()) == [link, report]


def test_a_link_to_a_file_that_is_yet_to_be_written(tmp_path):
    (link := tmp_path / "latest.html").symlink_to("site/report.html")
    write(link)
    assert link.is_symlink() and (tmp_path / "site/report.html").read_text() == NEW


def test_a_link_to_the_users_own_file_is_refused(report):
    report.write_text("notes")
    (link := report.with_name("latest.html")).symlink_to(report)
    with pytest.raises(UsageError, match="left as it is"):
        write(link)
    assert report.read_text() == "notes"


def test_the_owner_is_kept(report):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(report, 1234, 5678)
    write(report)
    assert (report.read_text(), report.stat().st_uid, report.stat().st_gid) == (NEW, 1234, 5678)
