"""Gives ranks to the processes that one profiler saw running side by side, so that their times are not added up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sweeper.model import Profile


def slowest_process(profiles: Iterable[Profile]) -> int | None:
    """Return the number of the process whose kernels take longest, or None if the profiles are of a single one."""
    times: dict[int | None, float] = defaultdict(float)
    for profile in profiles:
        durations = [sample for sample in profile.samples if (sample.kind, sample.metric) == ("kernel", "duration")]
        times[profile.process] += sum((sample.count or 0) * (sample.mean or 0) for sample in durations)
    return max(times, key=times.__getitem__, default=None)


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
    ranks = {pid: rank for rank, pid in enumerate(sorted(pids, key=lambda pid: (len(pid), pid)))}
    return [replace(profile, rank=ranks.get(profile.pid or "", profile.rank)) for profile in profiles]
