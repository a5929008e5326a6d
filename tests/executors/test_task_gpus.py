"""A task has GPUs of its own, also where its scheduler does not set CUDA_VISIBLE_DEVICES."""

import os
import uuid

import pytest

from sweeper.executors.batch import task_gpus
from sweeper.executors.batch.task_gpus import own_gpus
from sweeper.gpu.devices import visible_gpus
from sweeper.measure.setup import spans_nodes


@pytest.fixture
def cards(machine):
    """Return the UUIDs of three GPUs that no other test has. Somebody's process is on the first."""
    uuids = [f"GPU-{uuid.uuid4()}" for _ in range(3)]
    described = [{"name": "Card", "cc": [8, 0], "uuid": one} for one in uuids]
    described[0]["processes"] = [1]
    machine(gpus=described)
    return uuids


def visible():
    return [gpu.uuid for gpu in visible_gpus()]


@pytest.mark.parametrize("granted", ["2 1", "gpu2 gpu1", "2,1,"])
def test_a_task_takes_the_gpus_that_its_site_names(cards, monkeypatch, granted):
    monkeypatch.setenv("SGE_HGR_gpu", granted)
    with own_gpus(2, ["SGE_HGR_gpu"]):
        assert visible() == [cards[2], cards[1]]


def test_the_schedulers_own_choice_stands(cards, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with own_gpus(1, []):
        assert visible() == cards[:1]


def test_a_task_takes_idle_gpus_and_the_next_waits_until_enough_are_free(cards, monkeypatch):
    first = own_gpus(2, [])
    first.__enter__()
    assert visible() == cards[1:]
    del os.environ["CUDA_VISIBLE_DEVICES"]

    pauses = []
    monkeypatch.setattr(task_gpus.time, "sleep", lambda _: pauses.append(first.__exit__(None, None, None)))
    with own_gpus(2, []):
        assert len(pauses) == 1
        assert visible() == cards[1:]


@pytest.mark.parametrize(
    ("name", "one_node", "two_nodes"),
    [("NHOSTS", "1", "2"), ("LSB_MCPU_HOSTS", "a 4 ", "a 4 b 4 "), ("PBS_NODEFILE", "one", "two")],
)
def test_a_job_on_several_nodes_is_recognised(here, monkeypatch, name, one_node, two_nodes):
    (here / "one").write_text("a\na\n")
    (here / "two").write_text("a\nb\n")
    monkeypatch.setenv(name, one_node)
    assert not spans_nodes()
    monkeypatch.setenv(name, two_nodes)
    assert spans_nodes()
