"""This module declares the keys under `executor` that the schedulers share, with their defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sweeper.config.fields import by_name, flag, key, list_of, text, whole
from sweeper.config.keys import Topic
from sweeper.errors import SweeperError
from sweeper.model import value_of

_SITES_DEFAULT = "the site's"
_DEFAULT_REQUEUES = 3


def _option_value(written: Any) -> Any:
    """Return the value of one of a scheduler's options: true or false for a flag, and otherwise as it was spelt."""
    if "\n" in text(written):
        raise SweeperError(f"{written!r} has a line break, which would end its line of the script.")
    return value_of(written) if isinstance(value_of(written), bool) else written


def _long_options(written: Any) -> dict[str, Any]:
    options = by_name(_option_value)(written)
    for name in options:
        if not re.fullmatch(r"(--)?[a-z][a-z_-]+", name):
            raise SweeperError(f"'{name}' is not a long option's name, such as mail-type.")
    return options


def _short_options(written: Any) -> dict[str, tuple[Any, ...]]:
    """Return the options of qsub or bsub, each with a value for each time that it is given."""
    options = by_name(list_of(_option_value))(written)
    for name in options:
        if not re.fullmatch(r"-?[A-Za-z]\w*", name):
            raise SweeperError(f"'{name}' is not an option's name. Write -m ae as {{m: ae}}.")
    return options


def _resource_name(written: Any) -> str:
    if not re.fullmatch(r"[A-Za-z][\w.-]*", text(written)):
        raise SweeperError(f"'{written}' is not the name of a resource, such as ngpus.")
    return text(written)


@dataclass(frozen=True)
class Settings:
    """These are the settings of a job. Slurm gets their values as they were spelt, and `resources.py` reads them."""

    partition: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="The tasks run in this partition or queue.",
    )
    queue: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="This is another name for `partition`. If both are set, Slurm takes `partition`, and the others "
        "take `queue`.",
    )
    account: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="The job is charged to this account, which LSF calls a project.",
    )
    qos: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="The job asks for this quality of service. Only Slurm has it.",
    )
    time: Any = key(
        _option_value,
        60,
        null_is_none=True,
        topic=Topic.CLUSTERS,
        description="Each task has this time limit, in minutes or in any form that sbatch takes, such as `1:30:00`. "
        "With `null`, it has the site's.",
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
        description="Each task asks for this in place of `gpus`, as `gpu:a100:1` does to name a type. Only Slurm "
        "takes a type.",
    )
    gpu_resource: str | None = key(
        _resource_name,
        None,
        default_text="`ngpus` for PBS, `gpu` for Grid Engine",
        topic=Topic.CLUSTERS,
        description="This is the site's name for the resource that counts GPUs, under PBS or Grid Engine.",
    )
    constraint: Any = key(
        _option_value,
        None,
        default_text=_SITES_DEFAULT,
        topic=Topic.CLUSTERS,
        description="The tasks run only on nodes that have these features. Only Slurm has it.",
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
        description="Each task asks for this many cores on one node. Under Slurm it is `--cpus-per-task`, and it "
        "reaches `srun` too.",
    )
    sbatch: Mapping[str, Any] = key(
        _long_options,
        {},
        topic=Topic.CLUSTERS,
        description="Any other long option of sbatch goes here, as in `{mail-type: END, exclusive: true}`.",
    )
    qsub: Mapping[str, tuple[Any, ...]] = key(
        _short_options,
        {},
        topic=Topic.CLUSTERS,
        description="Any other option of the qsub of PBS or Grid Engine goes here, as in `{m: ae, h: true}`. A list "
        "gives an option several times.",
    )
    bsub: Mapping[str, tuple[Any, ...]] = key(
        _short_options,
        {},
        topic=Topic.CLUSTERS,
        description="Any other option of LSF's bsub goes here, as in `{m: gpuhosts, x: true}`.",
    )
    template: str | None = key(
        text,
        None,
        topic=Topic.CLUSTERS,
        description="The batch script is made from this Jinja file, whose path starts from the campaign's folder.",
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
    requeues: int | None = key(
        whole(0),
        None,
        default_text=f"`{_DEFAULT_REQUEUES}`",
        topic=Topic.CLUSTERS,
        description="A task that is near its time limit may requeue itself this many times. PBS lets no user do that.",
    )
    wait: bool = key(
        flag,
        True,
        topic=Topic.CLUSTERS,
        description="If this is false, `run` submits the jobs and returns, and does not follow them.",
    )

    @property
    def queue_name(self) -> Any:
        """Return the queue, for the schedulers that call it that."""
        return self.partition if self.queue is None else self.queue

    @property
    def most_requeues(self) -> int:
        return _DEFAULT_REQUEUES if self.requeues is None else self.requeues
