"""Where the bundled configs and CUDA samples are, in a checkout and in an installed wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

CONF = _ROOT / "conf"
KERNELS = _ROOT / "kernels"
DEFAULT_CAMPAIGN = "monte_carlo_pi"


def choices(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))
