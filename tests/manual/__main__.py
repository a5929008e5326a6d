"""`make docs`: writes the manual's generated pages, and puts the real output under each command that lacks it."""

import sys
import tempfile
from pathlib import Path

from sweeper.profilers import PROFILERS
from tests.manual import examples, reference


def refresh_output(page: Path) -> None:
    """Run a page's commands, and rewrite those outputs that are no longer true."""
    text = page.read_text()
    samples = examples.find_ncu_samples(PROFILERS["ncu"].installation.find())
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "reader").resolve()
        folder.mkdir()
        ran = list(examples.run_examples(text, folder, samples))
    page.write_text(examples.with_true_output(text, ran))


def main(names: list[str]) -> None:
    """Bring the named pages up to date, or all of them if none is named."""
    for page, text in reference.generated_pages().items():
        page.write_text(text)
    for page in [Path(name) for name in names] or examples.PAGES:
        if examples.needs_jit(page.read_text()) and not examples.has_jit_packages():
            print(f"{page} needs Triton, so it is left as it is. Use: .venv-jit/bin/python -m tests.manual {page}")
            continue
        print(page, flush=True)
        refresh_output(page)


if __name__ == "__main__":
    main(sys.argv[1:])
