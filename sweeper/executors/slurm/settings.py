"""The keys under `executor` for Slurm."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sweeper.config.fields import by_name, each, flag, key, keys_of, text, whole
from sweeper.errors import SweeperError
from sweeper.model import value_of


def _option(value: Any) -> Any:
    if "\n" in text(value):
        raise SweeperError(f"{value!r} has a line break, which would end its #SBATCH line.")
    return value_of(value) if isinstance(value_of(value), bool) else value


def _options(value: Any) -> dict[str, Any]:
    options = by_name(_option)(value)
    if odd := [name for name in options if not re.fullmatch(r"(--)?[a-z][a-z_-]+", name)]:
        raise SweeperError(f"'{odd[0]}' is not a long option's name, such as mail-type.")
    return options


@dataclass(frozen=True)
class Settings:
    partition: Any = key(_option, None)
    account: Any = key(_option, None)
    qos: Any = key(_option, None)
    time: Any = key(_option, None)
    gpus: Any = key(_option, None)
    gres: Any = key(_option, None)
    constraint: Any = key(_option, None)
    mem: Any = key(_option, None)
    cpus_per_task: Any = key(_option, None)
    sbatch: Mapping[str, Any] = key(_options, {})
    setup: tuple[str, ...] = key(each(text), ())
    max_parallel: int | None = key(whole(1), None)
    chunk: int = key(whole(1), 50)  # points for each task, unless the site's array limit needs more
    requeues: int = key(whole(0), 3)
    wait: bool = key(flag, True)

    @property
    def options(self) -> dict[str, Any]:
        """For sbatch: long options without their dashes."""
        given = {name: getattr(self, name) for name, each in keys_of(self).items() if each.read is _option}
        given |= self.sbatch
        return {name.lstrip("-").replace("_", "-"): value for name, value in given.items() if value is not None}
