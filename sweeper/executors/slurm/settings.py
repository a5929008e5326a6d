"""This module declares the keys under `executor` for Slurm, with their defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sweeper.config.fields import by_name, flag, key, keys_of, list_of, text, whole
from sweeper.config.keys import Topic
from sweeper.errors import SweeperError
from sweeper.model import value_of

_SITES_DEFAULT = "the site's"


def _option_value(written: Any) -> Any:
    """Return the value of one of sbatch's options: true or false for a flag, and otherwise as it was spelt."""
    if "\n" in text(written):
        raise SweeperError(f"{written!r} has a line break, which would end its #SBATCH line.")
    return value_of(written) if isinstance(value_of(written), bool) else written


def _other_options(written: Any) -> dict[str, Any]:
    options = by_name(_option_value)(written)
    for name in options:
        if not re.fullmatch(r"(--)?[a-z][a-z_-]+", name):
            raise SweeperError(f"'{name}' is not a long option's name, such as mail-type.")
    return options


@dataclass(frozen=True)
class Settings:
    """These are the settings of a Slurm job. Each key that `_option_value` reads is sbatch's option of that name."""

    partition: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="The tasks run in this partition.",
    )
    account: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="The job is charged to this account.",
    )
    qos: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="The job asks for this quality of service.",
    )
    time: Any = key(
        _option_value,
        60,
        null_is_none=True,
        topic=Topic.CLUSTERS,
        description="Each task has this time limit, in minutes or in any form that sbatch takes. With `null`, it has "
        "the site's.",
    )
    gpus: Any = key(
        _option_value,
        None,
        default_text="what one launch needs",
        topic=Topic.CLUSTERS,
        description="Each task asks for this many GPUs. With `0`, it asks for none.",
    )
    gres: Any = key(
        _option_value,
        None,
        topic=Topic.CLUSTERS,
        description="Each task asks for this in place of `gpus`, as `gpu:a100:1` does to name a type.",
    )
    constraint: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="The tasks run only on nodes that have these features.",
    )
    mem: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="Each task asks for this much memory on each node, such as `16G`.",
    )
    cpus_per_task: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="This is sbatch's `--cpus-per-task`, and it reaches `srun` too.",
    )
    sbatch: Mapping[str, Any] = key(
        _other_options,
        {},
        topic=Topic.CLUSTERS,
        description="Any other long option of sbatch goes here, as in `{mail-type: END, exclusive: true}`.",
    )
    setup: tuple[str, ...] = key(
        list_of(text),
        (),
        topic=Topic.CLUSTERS,
        description="Each task first runs these shell lines, such as `module load cuda`.",
    )
    max_parallel: int | None = key(
        whole(1),
        None,
        default_text="no limit, or `1` for a `service` with no free `{port}`",
        topic=Topic.CLUSTERS,
        description="At most this many tasks of an array run at once.",
    )
    chunk: int = key(
        whole(1),
        50,
        topic=Topic.CLUSTERS,
        description="Each task gets at most this many points, unless the array would then pass the site's limit. "
        "Points that share a `service` stay together.",
    )
    requeues: int = key(
        whole(0),
        3,
        topic=Topic.CLUSTERS,
        description="A task that is near its time limit may requeue itself this many times.",
    )
    wait: bool = key(
        flag,
        True,
        topic=Topic.CLUSTERS,
        description="If this is false, `run` submits the jobs and returns, and does not follow them.",
    )

    @property
    def options(self) -> dict[str, Any]:
        """Return the long options for sbatch that have a value, by their names without the leading dashes."""
        names = [name for name, declaration in keys_of(self).items() if declaration.read is _option_value]
        options = {**{name: getattr(self, name) for name in names}, **self.sbatch}
        return {name.lstrip("-").replace("_", "-"): value for name, value in options.items() if value is not None}
