"""This module remembers which worker has which service, so that work can go where its service is running."""

from collections.abc import Sequence

from sweeper.measure.worker import Work, Worker
from sweeper.planning.pending_launches import PendingLaunches
from sweeper.specs.launch import ServiceSpec

# A start has paid for itself once its launches have taken this many times as long as it did. By judgement, a tenth of
# the time may go to starts.
_USE_PER_START = 10


class ServiceHolders:
    """This knows which service each worker holds. It lasts from stage to stage, as the services themselves do."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._service_by_worker: dict[Worker, ServiceSpec | None] = {}
        self._unpaid_seconds: dict[ServiceSpec | None, float] = {}  # of each service's latest start

    def held_by(self, worker: Worker) -> ServiceSpec | None:
        return self._service_by_worker.get(worker)

    def is_held(self, service: ServiceSpec | None) -> bool:
        return service in self._service_by_worker.values()

    def hand_over(self, service: ServiceSpec | None, worker: Worker) -> None:
        """Note that a worker takes a service, in place of any that it had."""
        self._service_by_worker[worker] = service

    def note(self, work: Work) -> None:
        """Take note of the time that some work has spent in starting its service, and in using it."""
        service = work.point.spec.service
        unpaid_seconds = work.service_seconds or self._unpaid_seconds.get(service, 0.0)
        self._unpaid_seconds[service] = unpaid_seconds - work.seconds / _USE_PER_START

    def is_worth_keeping(self, service: ServiceSpec | None) -> bool:
        """Return whether a service is running, and has had so little use that launches are cheaper than a new start."""
        return self.is_held(service) and self._unpaid_seconds.get(service, 0.0) > 0

    def nearest(self, points: Sequence[PendingLaunches]) -> list[PendingLaunches]:
        """Return the points of as many services as there are workers, beginning with the services that are running."""
        services = list(dict.fromkeys(pending.point.spec.service for pending in points))
        services.sort(key=self.is_held, reverse=True)
        chosen = services[: self._workers]
        return [pending for pending in points if pending.point.spec.service in chosen]
