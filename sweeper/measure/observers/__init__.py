"""The registry of what watches a launch."""

from sweeper.measure.observers.base import Observer
from sweeper.measure.observers.captures import Captures
from sweeper.measure.observers.health import GpuHealth

OBSERVERS: list[type[Observer]] = [Captures, GpuHealth]
