"""sweeper sees the GPUs that a CUDA program would see."""

import pytest

from sweeper.gpu.devices import visible_gpus


@pytest.mark.parametrize(
    ("setting", "uuids"),
    [
        (None, ["GPU-0", "GPU-1", "MIG-0", "MIG-1"]),
        ("1,0", ["GPU-1", "GPU-0"]),
        ("GPU-1000", ["GPU-1"]),
        ("MIG-1000-feed", ["MIG-1"]),
        ("1,7,0", ["GPU-1"]),
        ("", []),
        ("-1", []),
    ],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(machine, monkeypatch, setting, uuids):
    card = {"name": "Card", "cc": [8, 0]}
    machine(gpus=[card, card, {**card, "mig": 2}])
    if setting is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    assert [gpu.uuid[:5] for gpu in visible_gpus()] == uuids
