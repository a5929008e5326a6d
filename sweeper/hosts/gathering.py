"""This module joins the hosts' mirrors into home's store, and records how each host's results count there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sweeper.frames import stacked
from sweeper.hosts.bringing import Bringer
from sweeper.hosts.orders import Order
from sweeper.hosts.shipping.side_files import SideFiles
from sweeper.store import differences, dropped_rows
from sweeper.store.counted_rows import Current, left_out, open_current
from sweeper.store.entries import ENTRY_COLUMNS
from sweeper.store.folder import Store
from sweeper.store.record import PointRole, read_record, write_record
from sweeper.store.runs import Json, Run, Standing

__all__ = ["Delivery", "Standing", "gather", "own_point_ids"]


@dataclass(frozen=True)
class Delivery:
    """A delivery is a host's mirror, with how the latest run in it stands to the order that is being gathered."""

    host: str
    mirror: Store
    standing: Standing


def gather(store: Store, deliveries: Sequence[Delivery], order: Json) -> None:
    """Bring home what is new in the mirrors, and make it count for an order. The store must be claimed.

    A local run, an import or a merge that has come after the order goes on deciding what counts.
    """
    store.refresh()
    for delivery in deliveries:
        delivery.mirror.refresh()
    deliveries = [delivery for delivery in deliveries if delivery.mirror.runs]

    asked = Order.from_json(order)
    gathering = _gathering_for(asked, store)
    _bring(store, deliveries, asked)
    if gathering:
        _name_host_runs(store, gathering, deliveries, asked.side_files)


def own_point_ids(current: Current) -> list[str]:
    """Return the points that a gathering has asked of its hosts, without those of other shards."""
    records = [part.record for part in current.parts if list(part.record.run.shard) == list(current.run.shard)]
    return list(dict.fromkeys(point_id for record in records for point_id in record.point_ids(PointRole.PLANNED)))


def _gathering_for(order: Order, store: Store) -> Run | None:
    """Return an order's gathering, which the first call records. Return None if the store has moved on without it."""
    recorded = store.run_named(order.gathering.run_id)
    if recorded or _is_outdated(order.gathering, store):
        return recorded

    record = read_record(store, order.gathering)
    if store.runs:
        previous = open_current(store, ENTRY_COLUMNS)
        stale_points, stale_launches = left_out(previous, previous.entries, besides=record.points["point_id"])
        record = replace(record, points=stacked(record.points, stale_points), launches=stale_launches)
    store.write_text(store.campaign_file, order.campaign_text)
    return write_record(store, record).run


def _is_outdated(gathering: Run, store: Store) -> bool:
    """Return whether a later run decides, or an edit has dropped a gathering or changed the store's parameters."""
    if not store.runs:
        return False
    if any(run.decides and run.run_id > gathering.run_id for run in store.runs):
        return True
    was_dropped = any(run.run_id == gathering.run_id for drop in dropped_rows.read(store) for run in drop.runs)
    return was_dropped or store.layout.parameters != gathering.layout.parameters


def _bring(store: Store, deliveries: Sequence[Delivery], order: Order) -> None:
    if not deliveries:
        return
    answer_ids = [_id_of_latest_run(delivery) for delivery in deliveries if delivery.standing is Standing.CURRENT]
    bringer = Bringer(store, git_by_run=dict.fromkeys(answer_ids, order.git))
    try:
        for delivery in deliveries:
            bringer.bring(delivery.host, delivery.mirror)
    except OSError as error:
        raise store.cannot_write(error) from None
    bringer.finish()


def _id_of_latest_run(delivery: Delivery) -> str:
    """Return the id of the run that decides what counts on a host, or empty text if none does."""
    return max((run.run_id for run in delivery.mirror.runs if run.decides), default="")


def _name_host_runs(store: Store, gathering: Run, deliveries: Sequence[Delivery], side_files: SideFiles) -> None:
    """Record the latest run of each delivery in a gathering, with its standing."""
    host_runs = dict(gathering.host_runs)
    standings = dict(gathering.standings)
    for delivery in deliveries:
        run = store.run_named(_id_of_latest_run(delivery))
        if run:  # an edit at home may have dropped it
            host_runs[delivery.host] = run.run_id
            standings[delivery.host] = _standing_of(run, delivery, gathering, side_files).value
    if host_runs != gathering.host_runs or standings != gathering.standings:
        store.record_run(replace(gathering, host_runs=dict(sorted(host_runs.items())), standings=standings))


def _standing_of(run: Run, delivery: Delivery, gathering: Run, side_files: SideFiles) -> Standing:
    """Return how a host's run counts. A delivery's own standing goes only by the hashes of the requests."""
    if delivery.standing is not Standing.CARRIED:
        return delivery.standing
    may_have_forbidden_points = "where" in differences.changed_keys(run, gathering, besides=())
    if may_have_forbidden_points or side_files.differ_from_what_was_read(delivery.mirror):
        return Standing.STALE
    return Standing.CARRIED
