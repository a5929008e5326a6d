"""This module makes the command of the process that calls a campaign's `static` function."""

import json
import math
from dataclasses import replace

from sweeper.measure.command import Launch, launch_for
from sweeper.measure.compilations import arguments_of
from sweeper.measure.setup import Setup
from sweeper.model import Pass
from sweeper.process.compiling.protocol import HOST_MODULE
from sweeper.process.container.python import python_path
from sweeper.process.cores import usable_cores
from sweeper.specs.launch import PlannedPoint
from sweeper.specs.passes import PassSpec

_MOST_AT_ONCE = 16  # by judgement, since each compiler may take a gigabyte


def static_launch_for(point: PlannedPoint, setup: Setup, pass_: Pass, scratch: str) -> Launch:
    """Return what compiles one point, with the Python and the variables of its launches. Its last word is the job."""
    function = setup.static_function
    assert function
    at_once = min(math.ceil(usable_cores()), _MOST_AT_ONCE)
    job = json.dumps({"points": [arguments_of(point)]})
    words = ["-u", "-m", HOST_MODULE, function.file, function.name, setup.arch, str(at_once), job]
    spec = point.spec._replace(argv=(*point.spec.argv, *words), name=function.name, function=None)
    launch = launch_for(
        spec, replace(setup, specs={pass_.kind: PassSpec()}), pass_, binary="", logs="", scratch=scratch
    )
    if not setup.container:
        return launch
    return replace(launch, env={**launch.env, "PYTHONPATH": python_path(setup.container, launch.env.get("PYTHONPATH"))})
