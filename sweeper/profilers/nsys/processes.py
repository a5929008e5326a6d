"""Tells apart the processes of one export that ran side by side, as ranks do, so that their times are not added up."""

from dataclasses import dataclass, field

from sweeper.profilers.database import GRAPH_TABLE, PROCESS_OF_THREAD, Database

_WORK_TABLES = ("CUPTI_ACTIVITY_KIND_KERNEL", GRAPH_TABLE)
_API_TABLE = "CUPTI_ACTIVITY_KIND_RUNTIME"


@dataclass
class _Process:
    """A process that ran kernels, from the first to the last time at which it used CUDA."""

    global_pid: int
    start: int
    end: int
    devices: set[int] = field(default_factory=set)

    def extend(self, start: int, end: int) -> None:
        self.start = min(self.start, start)
        self.end = max(self.end, end)


def _processes(database: Database) -> list[_Process]:
    processes: dict[int, _Process] = {}
    for table in _WORK_TABLES:
        if "globalPid" not in database.columns(table):
            continue
        columns = "globalPid, deviceId, min(start), max(end)"
        for pid, device, start, end in database.select(columns, table, "where globalPid is not null group by 1, 2"):
            process = processes.setdefault(pid, _Process(pid, start, end))
            process.extend(start, end)
            process.devices.add(device)

    if len(processes) > 1 and "globalTid" in database.columns(_API_TABLE):
        for pid, start, end in database.select(f"{PROCESS_OF_THREAD}, min(start), max(end)", _API_TABLE, "group by 1"):
            if pid in processes:
                processes[pid].extend(start, end)
    return list(processes.values())


def _takes_turns(database: Database, earlier: _Process, later: _Process) -> bool:
    """Return whether a process has the same GPU as an earlier one, which has ended or waits for it between kernels."""
    if not earlier.devices & later.devices:
        return False
    if earlier.end <= later.start:
        return True
    counts = f"total(end <= {later.start}), total(start >= {later.end}), count(*)"
    rows = database.select(counts, _WORK_TABLES[0], f"where globalPid = {earlier.global_pid}")
    return any(before and after and before + after == count for before, after, count in rows)


def ranks_in(database: Database) -> list[list[int]]:
    """Return the globalPids of each rank, in the order of the process numbers.

    Processes that take turns on the same GPUs, as the steps of a script do, are one rank, and their times add up.
    """
    ranks: list[list[_Process]] = []
    for process in sorted(_processes(database), key=lambda process: process.start):
        free = [rank for rank in ranks if all(_takes_turns(database, earlier, process) for earlier in rank)]
        if free:
            free[0].append(process)
        else:
            ranks.append([process])
    return sorted([process.global_pid for process in rank] for rank in ranks)
