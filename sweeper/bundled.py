"""This module finds the bundled configs and CUDA samples, in a checkout and in an installed wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel has them inside the package, where pyproject.toml puts them. A checkout has them beside it.
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

CONF = _ROOT / "conf"
KERNELS = _ROOT / "kernels"
DEFAULT_CAMPAIGN = "monte_carlo_pi"


def choices(group: str) -> list[str]:
    """Return the names of the bundled configs in a group, such as "campaign" or "profiler"."""
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))
