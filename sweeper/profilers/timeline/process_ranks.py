"""This module gives ranks to processes that ran side by side, so that their times are not added up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sweeper.model import Profile
from sweeper.profilers.timeline.gpu_activity import is_kernel_time


def slowest_process(profiles: Iterable[Profile]) -> int | None:
    """Return the number of the process whose kernels take longest, or None if the profiles are of a single one."""
    seconds: dict[int | None, float] = defaultdict(float)
    for profile in profiles:
        times = filter(is_kernel_time, profile.samples)
        seconds[profile.process] += sum((sample.count or 0) * (sample.mean or 0) for sample in times)
    return max(seconds, key=lambda process: seconds[process], default=None)


def with_ranks(profiles: Sequence[Profile], rank: int | None) -> list[Profile]:
    """Return one file's profiles with each process as a rank. If the file has a `rank`, its slowest stands for that."""
    if rank is None:
        return [replace(profile, rank=profile.process) for profile in profiles]
    slowest = slowest_process(profiles)
    return [replace(profile, rank=rank) for profile in profiles if profile.process == slowest]


def with_pids_as_ranks(profiles: Sequence[Profile]) -> list[Profile]:
    """Return the profiles of the processes that a launcher started, as ranks, where a tool logs each by itself."""
    pids = {profile.pid for profile in profiles if profile.pid and profile.samples and profile.rank is None}
    if len(pids) < 2:
        return list(profiles)
    in_numeric_order = sorted(pids, key=lambda pid: (len(pid), pid))
    ranks: dict[str | None, int] = {pid: rank for rank, pid in enumerate(in_numeric_order)}
    return [replace(profile, rank=ranks.get(profile.pid, profile.rank)) for profile in profiles]
