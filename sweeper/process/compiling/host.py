"""This module runs as a process of its own, which imports a static function once and calls it at many points.

Its arguments are the function's file, the function's name, the architecture, how many calls may be made at once, and
the job. It reports by the events of host_protocol.py. Its RETURN has a `compilation`, the `positions` of the points
that share it, and the names of the `parameters` that the function takes.
"""

import contextlib
import json
import signal
import sys
from collections import defaultdict
from dataclasses import asdict

from sweeper.process import host
from sweeper.process.compiling import triton_target
from sweeper.process.compiling.compilers import Compilers, StaticFunction
from sweeper.process.function_import import arguments_to_pass
from sweeper.process.host_protocol import Event, Job, send

_EXIT_TERMINATED = 1


def main(file: str, name: str, arch: str, at_once: str, json_or_path: str) -> int:
    """Call the function once for each distinct set of the arguments that it names, and return the exit code."""
    job = Job.read(json_or_path)
    host.begin_hosting(file, job)
    function = StaticFunction(file, name, arch)
    try:
        passed = arguments_to_pass(function.loaded(), job.points[0], optional=job.points[0])
    except BaseException as error:
        send(Event.UNUSABLE, error=host.print_and_summarise(error))
        return host.EXIT_UNUSABLE
    triton_target.hash_installation()

    positions_by_arguments: dict[str, list[int]] = defaultdict(list)
    for position, values in enumerate(job.points):
        arguments = {argument: values[parameter] for argument, parameter in passed.items()}
        positions_by_arguments[json.dumps(arguments)].append(position)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_EXIT_TERMINATED))  # so that temporary files are removed
    compilers = Compilers(function, most=int(at_once), timeout=job.timeout)
    with contextlib.closing(compilers.compile_all(positions_by_arguments)) as compilations:
        for arguments_as_json, compilation in compilations:
            send(
                Event.RETURN,
                compilation=asdict(compilation),
                positions=positions_by_arguments[arguments_as_json],
                parameters=list(passed.values()),
            )
    return 0


if __name__ == "__main__":
    host.leave(main(*sys.argv[1:]))
