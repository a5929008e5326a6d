"""The registry of what watches a launch."""

from sweeper.measure.observers.base import Observer
from sweeper.measure.observers.captures import Captures
from sweeper.measure.observers.energy import Energy
from sweeper.measure.observers.health import GpuHealth
from sweeper.measure.observers.kept import KeptOutput
from sweeper.measure.observers.sanitizer import SanitizerReport

OBSERVERS: list[type[Observer]] = [SanitizerReport, Captures, GpuHealth, KeptOutput, Energy]
