"""The occupancy calculator agrees with NVIDIA's own."""

import ast
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

import sweeper
from sweeper.gpu.architectures import ARCHITECTURES

FROM_NCU = """
import ncu_occupancy
gpu_data = {}
for major in range(3, 13):
    for minor in range(10):
        try:
            gpu_data[major, minor] = ncu_occupancy.get_gpu_data(major, minor)
        except Exception:
            pass
print(gpu_data)
"""
LIMITS = {"warps": 1, "registers": 2, "shared_memory": 4, "blocks": 8}  # of cudaOccLimitingFactor
KEYS = ("max_threads_per_sm", "registers_per_sm", "max_regs_per_block", "smem_per_sm")
# What some releases of ncu lack, or give otherwise than the cards do, from the CUDA C++ Programming Guide.
FROM_THE_GUIDE = {
    (3, 5): (2048, 65536, 65536, 48 << 10),
    (3, 7): (2048, 131072, 65536, 112 << 10),
    (5, 2): (2048, 65536, 65536, 96 << 10),
    (6, 2): (2048, 65536, 32768, 64 << 10),
    (8, 8): (1536, 65536, 65536, 100 << 10),
    (10, 3): (2048, 65536, 65536, 228 << 10),
    (11, 0): (1536, 65536, 65536, 228 << 10),
}


def device_limits(ncu_home):
    """Return the values of KEYS for each compute capability, from a source other than sweeper's own table."""
    env = {**os.environ, "PYTHONPATH": str(ncu_home / "extras/python"), "LD_LIBRARY_PATH": str(ncu_home.parent / "lib")}
    from_ncu = ast.literal_eval(subprocess.check_output([sys.executable, "-c", FROM_NCU], env=env, text=True))
    return {capability: tuple(data[key] for key in KEYS) for capability, data in from_ncu.items()} | FROM_THE_GUIDE


def build_oracle(real):
    Path("o.cpp").write_text((Path(__file__).parent / "oracle.cpp").read_text())
    subprocess.run([real("nvcc"), "-c", "o.cpp"], check=True)  # nvcc knows where its header is
    subprocess.run([real("c++"), "o.o", "-o", "oracle"], check=True)


def as_the_oracle_prints(occupancy):
    limiting_factors = sum(LIMITS[limit] for limit in occupancy.limiter.split("+"))
    return f"{occupancy.blocks_per_sm} {limiting_factors}"


def test_the_calculator_equals_nvidias_header_with_ncus_device_limits(real, ncu_home):
    limits = device_limits(ncu_home)
    build_oracle(real)

    chance = random.Random(0)
    questions = []
    our_answers = []
    for name, gpu in ARCHITECTURES.items():
        if name == "sm_101":  # CUDA 13's header no longer knows 10.1, which it renamed 11.0
            continue
        major, minor = gpu.capability
        *counts, sm_shared = limits[major, minor]
        reserved = 1024 if major >= 8 else 0
        block_shared = sm_shared - reserved if major >= 7 else 48 << 10
        for _ in range(6000):
            threads = chance.randint(1, 1056)
            registers = chance.randint(0, chance.choice([64, 255]))
            shared = chance.randint(0, chance.choice([0, 8192, block_shared + 999]))
            numbers = (major, minor, *counts, sm_shared, block_shared, reserved, threads, registers, shared)
            questions.append(" ".join(map(str, numbers)))
            our_answers.append(as_the_oracle_prints(sweeper.theoretical_occupancy(name, threads, registers, shared)))

    their_answers = subprocess.check_output(["./oracle"], input="\n".join(questions), text=True).splitlines()
    assert len(their_answers) == len(our_answers) > 100_000
    answers = zip(questions, our_answers, their_answers, strict=True)
    disagreements = [(question, ours, theirs) for question, ours, theirs in answers if ours != theirs]
    assert disagreements[:5] == []


def test_the_calculator_gives_the_occupancy_in_a_real_log():
    assert sweeper.theoretical_occupancy("sm_75", 64, 66, 0) == sweeper.Occupancy(14, 0.875, "registers")


@pytest.mark.parametrize("case", [("sm_20", 32, 1, 0), ("sm_80", 0, 1, 0), ("sm_80", 32, -1, 0), ("sm_80", 32.5, 1, 0)])
def test_nonsense_is_refused(case):
    with pytest.raises(sweeper.SweeperError):
        sweeper.theoretical_occupancy(*case)
