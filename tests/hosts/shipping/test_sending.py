"""These tests check that a host's copy becomes equal to the shipment, by sending as little as may be."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sweeper.config.loading import load_campaign
from sweeper.errors import SweeperError
from sweeper.hosts.link import Unreachable
from sweeper.hosts.shipping import contents, inventory, sending
from sweeper.hosts.shipping.shipment import pack
from sweeper.store.folder import Store
from tests.hosts.local_link import local_link


def packed():
    return pack(load_campaign(None, ["command=true"]), Store("outputs/study"))


def test_files_of_every_kind_and_name_arrive_over_a_real_link(write, tmp_path, caplog):
    files = {"run.sh": "#!/bin/sh\n", "-a b\n'$(c)'\\": "x" * 3000, "é/\udcff": b"\0\xff", "empty": "", "twin": ""}
    write(files)
    Path("a/b").mkdir(parents=True)
    with local_link("a100box", tmp_path / "far") as link:
        sending.send(link, packed(), "w")
        sending.send(link, packed(), "w")
    assert caplog.messages == ["a100box: Sent 5 of 5 files (3.0 kB).", "a100box: Sent 0 of 5 files (0 B)."]

    copy = tmp_path / "far/.cache/sweeper/guest/workspaces/w/files"
    for name, content in files.items():
        assert (copy / name).read_bytes() == os.fsencode(content)
        assert os.access(copy / name, os.X_OK) == (name == "run.sh")
    assert (copy / "a/b").is_dir()
    assert [path.name for path in (tmp_path / "far").iterdir()] == [".cache"]


def test_what_a_host_is_called_for_does_not_import_pandas():
    code = "import sys, sweeper.hosts.shipping.receiving; sys.exit(bool({'pandas', 'pyarrow'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[3])


def test_a_link_inside_stays_one_and_a_link_out_brings_its_content(host, write, here, caplog):
    write({"src/a.c": "a", "../common/b.h": "b", "../common/.gitignore": "*.o", "../common/b.o": "", "../c.txt": "c"})
    links = {"relative": "src/a.c", "absolute": here / "src", "common": "../common", "c": here.parent / "c.txt"}
    links |= {"../common/again": ".", "system": "/usr/bin", "only there": "/no/such/data", "up": "..", "loop": "loop"}
    for name, target in links.items():
        Path(name).symlink_to(target)

    assert host.send() - {"src/a.c", "c", "common/b.h", "common/.gitignore"} == {
        "relative",
        "absolute",
        "common/again",
        "system",
        "only there",
    }
    assert os.readlink(host.files / "relative") == "src/a.c"  # noqa: PTH115
    assert (host.files / "absolute").resolve() == host.files / "src"
    assert (host.files / "system").resolve() == Path("/usr/bin").resolve()
    assert (host.files / "common/again/b.h").read_text() == "b"
    assert not (host.files / "c").is_symlink()
    assert "since they cannot be read: loop." in caplog.text
    assert "link to a folder above the campaign's: up." in caplog.text


def test_with_nothing_changed_there_is_one_call_and_nothing_is_read(host, write, monkeypatch):
    write({"a.c": "a", "src/b.c": "b"})
    time.sleep(0.1)  # a file that has only just been written is not taken on trust
    host.send()
    monkeypatch.setattr(contents, "_read", None)
    monkeypatch.setattr(inventory, "sha256_of", None)
    host.send()
    assert len(host.link.calls) == 1


@pytest.mark.parametrize("pause", [0, 0.1])
def test_an_edit_that_keeps_size_and_time_is_sent_and_other_files_are_not_touched(host, write, caplog, pause):
    write({"a.c": "1", "b.c": "b"})
    time.sleep(pause)
    host.send()
    untouched = (host.files / "b.c").stat()
    before = Path("a.c").stat()
    write({"a.c": "2"})
    os.utime("a.c", ns=(before.st_atime_ns, before.st_mtime_ns))
    os.utime("b.c")
    host.send()
    assert (host.files / "a.c").read_text() == "2"
    assert (host.files / "b.c").stat().st_ctime_ns == untouched.st_ctime_ns
    assert caplog.messages[-1] == "box: Sent 1 of 2 files (1 B)."


def test_what_is_gone_is_removed_and_what_builds_made_stays(host, write):
    write({"a": "", "b/x": "", "c/x": "", "d/x": "", "e": "", "run": "echo"})
    Path("link").symlink_to("d")
    host.send()
    write({host.files / "made.o": "", host.files / "c/made.o": ""})
    for name in ("b", "c", "d"):
        shutil.rmtree(name)
    for name in ("a", "e", "link"):
        Path(name).unlink()
    write({"a/now a folder": "", "b": "now a file", "link/x": ""})
    Path("run").chmod(0o755)
    assert host.send() == {"a/now a folder", "b", "link/x", "run", "made.o", "c/made.o"}
    assert not (host.files / "d").exists()
    assert os.access(host.files / "run", os.X_OK)


def test_nothing_is_changed_through_a_link_that_has_taken_the_place_of_a_folder(host, write, tmp_path):
    write({"data/kept": "new", "data/gone": "", tmp_path / "theirs/kept": "theirs", tmp_path / "theirs/gone": ""})
    write({"data/same": "same", tmp_path / "theirs/same": "same"})
    host.send()
    shutil.rmtree(host.files / "data")
    (host.files / "data").symlink_to(tmp_path / "theirs")
    Path("data/gone").unlink()
    assert host.send() == {"data/kept", "data/same"}
    assert (tmp_path / "theirs/kept").read_text() == "theirs"
    assert (tmp_path / "theirs/gone").exists()


def test_a_file_that_someone_changed_or_removed_there_is_put_back(host, write):
    write({"a": "a", "b/c": "c"})
    host.send()
    write({host.files / "a": "x"})
    shutil.rmtree(host.files / "b")
    assert host.send() == {"a", "b/c"}
    assert (host.files / "a").read_text() == "a"


def test_make_builds_again_after_going_back_to_an_older_source_whatever_the_clocks(host, write, real):
    def made():
        host.send()
        subprocess.run([real("make")], cwd=host.files, check=True, capture_output=True)
        return (host.files / "app").read_text()

    write({"Makefile": "app: source\n\tcp source app\n", "app": "stale", "source": "new"})
    os.utime("app", (2e9, 2e9))
    os.utime("source", (3e9, 3e9))
    assert made() == "new"
    write({"source": "old"})
    os.utime("source", (1, 1))
    Path("app").unlink()
    assert made() == "old"
    write({"source": "older"})
    os.utime("source", (0, 0))
    assert made() == "older"


def test_a_cut_link_changes_nothing_and_the_next_one_goes_on(host, write, monkeypatch, caplog):
    monkeypatch.setattr(sending, "BATCH_BYTES", 100)
    write({"large": "old"})
    host.send()
    content = os.urandom(1000)
    write({"large": content})

    def call_until_cut(function, *arguments, **keywords):
        if function.__name__ == "take" and arguments[1][0].offset == 300:
            raise Unreachable("the link has dropped.")
        return function(*arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(Unreachable):
        patch.setattr(host.link, "call", call_until_cut)
        host.send()
    assert host.listing() == {"large"}
    assert (host.files / "large").read_text() == "old"
    host.send()
    assert (host.files / "large").read_bytes() == content
    assert caplog.messages[-1] == "box: Sent 1 of 1 file (700 B)."


def test_a_file_that_changes_after_packing_is_an_error_unless_it_only_grew_or_is_for_people(host, write):
    write({"grows.txt": "1", ".a.c.swp": "2", "a.c": "3"})
    shipment = packed()
    write({"grows.txt": "1 and more", "a.c": "4"})
    Path(".a.c.swp").unlink()
    with pytest.raises(SweeperError, match=r"a\.c changed while it was being sent"):
        sending.send(host.link, shipment, host.name)
    assert host.listing() == set()
    write({"a.c": "3"})
    sending.send(host.link, shipment, host.name)
    assert host.listing() == {"grows.txt", "a.c"}


def test_a_second_campaign_and_a_renamed_file_take_what_the_host_has(host, other_workspace, write, caplog):
    write({"a": "aaa", "b": "bb", "c": "c"})
    host.send()
    write({host.files / "b": "changed there"})
    Path("c").rename("d")
    assert other_workspace.send() == {"a", "b", "d"}
    assert caplog.messages[-1] == "box: Sent 1 of 3 files (2 B)."
    assert (other_workspace.files / "b").read_text() == "bb"
    assert not (other_workspace.files / "a").samefile(host.files / "a")
