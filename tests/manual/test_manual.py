"""The manual says what the product does."""

import re

import pytest

from sweeper.analysis.why.causes import CAUSES
from sweeper.model import Flag
from sweeper.planning.provenance import ENVIRONMENT, SCHEDULER
from tests.conftest import require
from tests.manual import examples, reference
from tests.manual.examples import PAGES, ROOT, Example

REFERENCE = ROOT / "docs" / "reference"
PAGES_WITH_EXAMPLES = [page for page in PAGES if "\n```console" in page.read_text()]
JIT_PAGES = [page for page in PAGES_WITH_EXAMPLES if examples.needs_jit(page.read_text())]
OTHER_PAGES = [page for page in PAGES_WITH_EXAMPLES if page not in JIT_PAGES]

TABLE = """\
  n  duration (ms)  cost
---  -------------  ----
  1           2.25   198

Best on cpu: n=1, with wall time 2.25 ms (1.3x better than the median point).
"""
SLOWER_TABLE = TABLE.replace(" 2.25 ", "11.07 ", 1).replace("2.25 ms (1.3x", "11.07 ms (2x")


def assert_is_true(page, tmp_path, ncu_samples):
    """Run a page's commands in an empty folder, and assert that each prints what the page shows."""
    folder = tmp_path / "reader"
    folder.mkdir()
    ran = list(examples.run_examples(page.read_text(), folder, ncu_samples))
    assert ran
    for example in ran:
        assert example.is_true(), f"$ {example.command}\n{example.printed}\nThe page shows:\n{example.shown}"


@pytest.mark.slow
@pytest.mark.parametrize("page", OTHER_PAGES, ids=lambda page: page.name)
def test_each_command_prints_what_its_page_shows(real, ncu_home, tmp_path, page):
    real("nvcc")
    assert_is_true(page, tmp_path, ncu_home / "extras" / "samples")


@pytest.mark.jit
@pytest.mark.parametrize("page", JIT_PAGES, ids=lambda page: page.name)
def test_each_command_that_needs_triton_prints_what_its_page_shows(tmp_path, page):
    require(examples.has_jit_packages(), "Triton with PyTorch")
    assert_is_true(page, tmp_path, ncu_samples=None)


@pytest.mark.parametrize(
    ("tolerance", "shown", "printed", "is_true"),
    [
        ("", TABLE, TABLE, True),
        ("", TABLE, SLOWER_TABLE, False),
        ("timed", TABLE, SLOWER_TABLE, True),
        ("timed", TABLE, TABLE.replace("198", "199"), False),
        ("varies", TABLE, TABLE.replace("198", "199"), True),
        ("varies", TABLE, TABLE.replace("cost", "size"), False),
        ("", "...\n", TABLE, True),
        ("", "...\n", TABLE + "[exit status 1]\n", False),
        ("", "", TABLE, False),
    ],
)
def test_shown_output_may_differ_only_as_its_block_allows(tolerance, shown, printed, is_true):
    example = Example(command="sweeper", shown=shown, printed=printed, tolerance=tolerance, shown_from=0)
    assert example.is_true() == is_true


def test_the_generated_pages_are_up_to_date():
    outdated = [page.name for page, text in reference.generated_pages().items() if page.read_text() != text]
    assert outdated == [], "run `make docs`"


@pytest.mark.parametrize(
    ("page", "names"),
    [("table.md", list(Flag)), ("causes.md", CAUSES), ("store.md", (*ENVIRONMENT, *SCHEDULER))],
    ids=["flags", "causes", "recorded variables"],
)
def test_the_reference_lists_every_name(page, names):
    text = (REFERENCE / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_every_source_file_that_the_architecture_names_exists():
    paths = re.findall(r"`([\w/]+/[\w.]*)`", (ROOT / "docs" / "architecture.md").read_text())
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "sweeper" / path).exists()] == []


def anchors_of(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in (*PAGES, ROOT / "CHANGELOG.md"):
        prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())  # kernel[grid](x) is no link
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            assert not anchor or anchor in anchors_of(path), (page.name, anchor)
