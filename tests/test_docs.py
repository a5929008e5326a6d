import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sweeper.config.schema import KEYS
from sweeper.planning.provenance import ENVIRONMENT, SCHEDULER

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text() for path in sorted((ROOT / "docs").glob("*.md"))}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if "```sh" in text])
def test_the_commands_that_need_no_gpu_run(real, name):
    real("nvcc")
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGES[name], re.MULTILINE | re.DOTALL):
        if language == "sh":
            done = subprocess.run(["bash", "-e", "-c", block], env=env, capture_output=True, text=True)
            assert done.returncode == 0, block + done.stderr
        elif named := re.match(r"(?:#|//) (\S+)\n", block):
            Path(named[1]).parent.mkdir(exist_ok=True)
            Path(named[1]).write_text(block)


def test_the_table_of_metrics_is_the_one_that_the_code_prints(cli):
    table = cli("metrics", "--format", "markdown").out.partition("\n\n")[0]
    assert re.sub("[ -]", "", table) in re.sub("[ -]", "", PAGES["profilers.md"])


def test_every_key_and_recorded_variable_is_documented():
    assert [key for key in KEYS if f"`{key}`" not in PAGES["campaigns.md"]] == []
    assert [name for name in (*ENVIRONMENT, *SCHEDULER) if f"`{name}`" not in PAGES["comparing.md"]] == []


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower(), (page.name, anchor)
