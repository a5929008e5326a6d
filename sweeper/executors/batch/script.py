"""This module writes a job's batch script, from sweeper's own template or from the site's."""

import shlex
import sys
from collections.abc import Callable, Sequence

from sweeper.errors import SweeperError, under
from sweeper.executors.batch import handover, resources
from sweeper.executors.batch.scheduler import Job, Options, Scheduler
from sweeper.executors.batch.site_template import TIME_NAMES, SiteTemplate

_SCRIPT = """\
#!/bin/bash

# Parameters
{directives}

# setup
{setup}

# command
{command}
"""


def batch_script(scheduler: Scheduler, job: Job) -> str:
    if "\n" in f"{job.folder}{job.campaign.root}":
        raise SweeperError(
            f"A batch script cannot name {str(job.folder)!r}, which has a line break. Use another folder."
        )
    options = scheduler.options_of(job)
    directives = _directives(scheduler, [*options.needed, *options.requested])
    setup = "\n".join(_setup_lines(scheduler, job, options))
    if not job.settings.template:
        return _SCRIPT.format(directives=directives, setup=setup, command=_command(scheduler, job, sets_time=True))

    with under("executor.template"):
        template = SiteTemplate(job.settings.template, job.campaign.root)
        sets_time = bool(template.names & {"directives", *TIME_NAMES})
        blocks = {
            "directives": directives,
            "array_directives": _directives(scheduler, options.needed),
            "setup": setup,
            "command": _command(scheduler, job, sets_time=sets_time),
        }
        written_keys = [key for key, value in job.campaign.executor.items() if value is not None]
        script = template.script(blocks, _template_values(job), written_keys)
        _refuse_tracking_options(scheduler, script, directives)
        return script


def _refuse_tracking_options(scheduler: Scheduler, script: str, own_directives: str) -> None:
    """Raise an error if a template's own lines would rename the job or its tasks, which could then not be found."""
    for line in script.splitlines():
        if not line.startswith(scheduler.prefix) or line in own_directives.splitlines():
            continue
        for word in line.removeprefix(scheduler.prefix).split():
            option = word.partition("=")[0]
            if option in scheduler.tracking_options:
                raise SweeperError(f"remove the line '{line}'. sweeper sets {option} itself, to follow the tasks.")


def _directives(scheduler: Scheduler, options: Sequence[str]) -> str:
    ordered = sorted(options) if scheduler.sorts_options else options
    return "\n".join(f"{scheduler.prefix} {option}" for option in ordered)


def _setup_lines(scheduler: Scheduler, job: Job, options: Options) -> list[str]:
    """Return the shell lines that a task runs before sweeper."""
    exports = [f"export {name}={shlex.quote(value)}" for name, value in options.exports.items()]
    change_folder = f"cd {shlex.quote(str(job.campaign.root))}"
    if not scheduler.job_id_in_script:
        return [change_folder, *exports, *job.settings.setup]
    log = f'{shlex.quote(str(job.folder))}/"{scheduler.job_id_in_script}_${{{scheduler.index_variable}}}.log"'
    return [
        *exports,
        f"exec >>{log} 2>&1",
        change_folder,
        *handover.lines_that_restore(job.folder),
        *job.settings.setup,
    ]


def _command(scheduler: Scheduler, job: Job, *, sets_time: bool) -> str:
    """Return the script's last line. With exec, the batch shell becomes sweeper, which then gets its signals."""
    argv = [sys.executable, "-u", "-m", scheduler.task_module, str(job.store), job.run_id]
    if scheduler.needs_timer and sets_time and job.settings.time is not None:
        argv.append(f"--seconds={resources.seconds_of(job.settings)}")
    if not scheduler.always_names_gpus and job.campaign.launches:
        argv.append(f"--gpus={max(resources.gpus_of(job), job.launch_gpus)}")
        argv += [f"--gpus-in={name}" for name in scheduler.gpu_variables(job.settings)]
    return f"exec {shlex.join(argv)}"


def _template_values(job: Job) -> dict[str, Callable[[], object]]:
    """Return how to work out each value that a template may use. Slurm takes some keys in forms that have none."""
    settings = job.settings

    def walltime() -> str | None:
        seconds = resources.seconds_of(settings)
        return resources.as_clock(seconds) if seconds else None

    def minutes() -> int | None:
        seconds = resources.seconds_of(settings)
        return (seconds + 59) // 60 if seconds else None

    def quoted(value: object) -> str | None:
        return None if value is None else shlex.quote(str(value))

    return {
        "queue": lambda: quoted(settings.queue_name),
        "account": lambda: quoted(settings.account),
        "walltime": walltime,
        "minutes": minutes,
        "gpus": lambda: resources.gpus_of(job),
        "cpus": lambda: resources.cpus_of(settings) or 1,
        "megabytes": lambda: resources.megabytes_of(settings),
    }
