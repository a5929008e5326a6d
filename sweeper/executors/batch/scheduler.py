"""A `Scheduler` holds all that differs from one scheduler to the next. It is given a `Job`, and lists `Task`s."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sweeper.config.schema import Campaign
from sweeper.executors.batch.settings import Settings

REQUEUE_STATUS = 99  # Grid Engine requeues a task that exits with this, and LSF is asked to


@dataclass(frozen=True, kw_only=True)
class Job:
    """A job is one array that is to be submitted."""

    campaign: Campaign
    settings: Settings
    name: str
    store: Path
    run_id: str
    folder: Path  # for its script and its logs
    indices: range  # of its tasks, as the scheduler counts. No other array of the run has them
    launch_gpus: int  # that each of its launches needs

    @property
    def gpus(self) -> object:
        """Return what each task asks for: the key `gpus` as it was written, or else what a launch needs."""
        if self.settings.gpus is not None:
            return self.settings.gpus
        return self.launch_gpus if self.campaign.launches else 0

    @property
    def at_once(self) -> int:
        """Return how many of its tasks may run at the same time."""
        return min(self.settings.max_parallel or len(self.indices), len(self.indices))

    @property
    def is_throttled(self) -> bool:
        return self.at_once < len(self.indices)


@dataclass(frozen=True, kw_only=True)
class Task:
    """A task is one element of a job array that is waiting or running."""

    job_id: str  # of the whole array
    job_name: str
    index: int  # as the scheduler counts
    state: str  # in words, such as "pending (Resources)"
    is_completing: bool = False  # it is about to leave the queue, or to be queued again
    is_stuck: bool = False  # it could not be started, and stays in the queue until somebody sees to it


@dataclass(frozen=True)
class Options:
    """These are a job's options, each as it is written after the scheduler's prefix, such as `-q gpu`."""

    needed: Sequence[str]  # sweeper cannot start or follow the tasks without these
    requested: Sequence[str]  # these come from the keys under `executor`
    exports: Mapping[str, str] = field(default_factory=dict)  # variables that the script sets to go with them


@dataclass(frozen=True)
class Query:
    """A query is a command that may fail, with a pattern whose one group is the answer."""

    argv: Sequence[str]
    pattern: str


@dataclass(frozen=True, kw_only=True)
class Scheduler:
    """This describes one scheduler: its words, its commands, and how its tasks are started and ended."""

    name: str  # as `executor` takes it
    title: str
    tools: Sequence[str]  # that must be on PATH. The first lists the queue
    own_keys: Collection[str]  # those that it honours among the keys that not every scheduler has
    options_key: str  # the key that takes any other option of its own

    # Its script
    prefix: str  # of a line that holds an option
    options_of: Callable[[Job], Options]
    sorts_options: bool = False
    tracking_options: Collection[str]  # by these the tasks are found again, so a site's template must not set them
    first_index: int
    index_variable: str
    task_module: str = "sweeper.executors.batch.task"
    array_limit: Query
    default_array_limit: int

    # Submitting
    submit: str
    submits_from_stdin: bool = False
    job_id_pattern: str  # finds the id in what `submit` prints
    clashing_variables: Callable[[Job], Collection[str]] = lambda _job: ()  # they would override the script
    advice: Mapping[str, str]  # by a pattern in a refusal. {tasks} stands for the size of the array
    why_unsuitable: Callable[[str], str | None] = lambda _job_id: None  # says so if an accepted job can never start
    # Where this is set, the scheduler is trusted neither with the log nor with the environment. The script then opens
    # the log, whose name starts with this shell word, and `handover.py` carries the environment.
    job_id_in_script: str | None = None

    # Its queue
    # This returns the user's tasks. It may look only at the jobs whose ids it is given, if it is given any.
    list_tasks: Callable[[Sequence[str]], list[Task]]
    cancel: str
    already_ended: str | None = None  # a pattern for the complaint of `cancel` about a job that has just ended
    why_stuck: Callable[[Task], str] = lambda _task: ""
    why_foreign: Callable[[], str | None] = lambda: None  # says so if its commands on PATH are another scheduler's

    # On a node
    warning_signal: str | None = None  # by which it tells a task that time is up, or that it is to be suspended
    needs_timer: bool = False  # it gives no timely warning of the job's own limit, so the task watches the clock
    requeue: Callable[[], int] | None = None  # puts this task back in the queue, and returns its exit status
    always_names_gpus: bool = False  # it sets CUDA_VISIBLE_DEVICES for every task that asks for GPUs
    gpu_variables: Callable[[Settings], Sequence[str]] = lambda _settings: ()  # where else sites name a task's GPUs
