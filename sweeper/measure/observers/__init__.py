"""This package has what watches a launch. To add an observer, write its module and add its class to the list."""

from sweeper.measure.observers.base import Observer
from sweeper.measure.observers.captures import Captures
from sweeper.measure.observers.energy import Energy
from sweeper.measure.observers.health import GpuHealth
from sweeper.measure.observers.kept_output import KeptOutput
from sweeper.measure.observers.sanitizer import SanitizerReport

# Where several find fault with a launch, the message of the first is kept.
OBSERVERS: list[type[Observer]] = [
    SanitizerReport,
    Captures,
    GpuHealth,
    KeptOutput,
    Energy,
]
