"""These tests check which libraries are chosen for a host whose platform is not home's."""

from types import SimpleNamespace

import pytest
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag

from sweeper.hosts.installing.home_libraries import installed_library
from sweeper.hosts.installing.libraries import Target, choose

LINUX = Target(
    tags=(
        Tag("cp311", "cp311", "linux_x86_64"),
        Tag("cp311", "cp311", "manylinux_2_17_x86_64"),
        Tag("py3", "none", "any"),
    ),
    markers={"sys_platform": "linux", "python_version": "3.11", "python_full_version": "3.11.2"},
)


@pytest.mark.parametrize(
    ("files", "fits"),
    [
        ({}, True),
        ({"WHEEL": "Tag: py3-none-any", "INSTALLER": "conda"}, True),
        ({"INSTALLER": "conda\n"}, False),
        ({"WHEEL": "Tag: cp311-cp311-manylinux_2_28_x86_64"}, False),  # for a later glibc
        ({"WHEEL": "Tag: cp311-cp311-linux_x86_64"}, False),  # built here
        ({"WHEEL": "Tag: cp311-cp311-macosx_11_0_arm64"}, False),
        ({"WHEEL": "Tag: cp312-cp312-manylinux_2_17_x86_64"}, False),
        ({"METADATA": "Name: toy\nVersion: 2.0\nRequires-Python: >=3.12"}, False),
        ({"METADATA": "Name: toy\nVersion: 1.0"}, False),
        ({"RECORD": ""}, False),
        ({"direct_url.json": '{"dir_info": {"editable": true}}'}, False),
    ],
)
def test_a_library_of_homes_is_sent_only_if_it_works_on_the_host(here, monkeypatch, files, fits):
    standard_files = {
        "METADATA": "Name: toy\nVersion: 2.0",
        "WHEEL": "Tag: cp311-cp311-manylinux_2_17_x86_64",
        "INSTALLER": "pip",
        "RECORD": "toy.py,,",
    }
    (here / "toy-2.0.dist-info").mkdir()
    for name, text in {**standard_files, **files}.items():
        (here / "toy-2.0.dist-info" / name).write_text(text)
    monkeypatch.syspath_prepend(here)
    assert (installed_library("toy", SpecifierSet(">=2"), LINUX) is not None) == fits


def test_requirements_are_followed_by_the_hosts_markers_and_a_later_limit_is_kept():
    index = {
        "arrays": {"3": [], "2": []},
        "tables": {"1": ["Arrays<3", "zones; sys_platform == 'win32'", "fast; extra == 'speed'", "a; extra == 'b'"]},
        "ranges": {"1": []},
        "fast": {"1": ["tables"]},
    }

    def find(name, allowed):
        version = next(allowed.filter(index[name]))
        return SimpleNamespace(name=name, version=version, requirements=index[name][version])

    chosen = choose(["arrays", "tables[speed]", "ranges; sys_platform != 'darwin'"], LINUX, find)
    assert {library.name: library.version for library in chosen} == {
        "arrays": "2",
        "tables": "1",
        "ranges": "1",
        "fast": "1",
    }
