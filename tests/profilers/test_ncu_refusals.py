"""Each of ncu's refusals, in the words that its binaries hold, gets its own remedy."""

import shutil
from pathlib import Path

import pytest

from sweeper.model import Scope
from sweeper.profilers import PROFILERS

NOT_SUPPORTED = "Profiling is not supported"
REFUSALS = {  # each is listed with some words of its remedy
    f"{NOT_SUPPORTED} on device %u. To find out supported GPUs refer --list-chips option.": "does not know the GPU",
    f"{NOT_SUPPORTED} on device %u as it uses the Windows Subsystem for Linux (WSL).": "WSL 2",
    f"{NOT_SUPPORTED} on this device as it uses the Windows Subsystem for Linux (WSL).": "WSL 2",
    f"{NOT_SUPPORTED} on device %u as it is part of an active SLI group.": "SLI off",
    f"{NOT_SUPPORTED} on the specific SKU of device %u.": "model of card",
    f"{NOT_SUPPORTED} on the specific SKU of this device.": "model of card",
    f"ERR_NVCMPGPU - {NOT_SUPPORTED} on the NVIDIA Crypto Mining Processors (CMP).": "model of card",
    f"{NOT_SUPPORTED} with Multi-Process Server (MPS) enabled on device %u.": "without MPS",
    f"{NOT_SUPPORTED} for this driver mode.": "kernel module",
    "Insufficient driver version to profile on device %u.": "Update",
    "Insufficient driver version to profile on the device.": "Update",
    "Protected memory mode detected on device %u.": "profiler=none",
    "Confidential computing mode detected.": "profiler=none",
    "The confidential computing mode set on device %u is not supported by the current": "profiler=none",
    "The user does not have permission to access NVIDIA GPU Performance Counters on the target vGPU device.": "host's",
    "Failed to initialize the profiler: %s. Check that a compatible driver library is loaded.": "gVisor",
    "Failed to access the temporary directory.": "TMPDIR",
    "Cannot lock GPU clock frequencies on MIG!": "--clock-control",
    "Cuda is initialized before the tool, e.g. by calling a Cuda API from a static initializer.": "into main",
    "UnsupportedSku": "model of card",
    "InterprocessLockFailed": "TMPDIR",
}
HIT_RATE = "lts__t_sector_hit_rate.pct"


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refusal_stops_all_points_with_its_own_remedy(refusal):
    printed = refusal.replace("%u", "10").replace("%s", "LibraryNotLoaded")
    lines = ["An error was reported by the driver:", printed, "The application returned an error code (9)."]
    diagnosis = PROFILERS["ncu"].reader.diagnose(f"==ERROR== {line}" for line in lines)
    assert diagnosis.scope in (Scope.REQUEST, Scope.MACHINE, Scope.COUNTERS)
    assert REFUSALS[refusal] in diagnosis.remedy


def test_a_refusal_with_two_possible_causes_gets_both_remedies():
    line = "==ERROR== A driver resource was unavailable or the user does not have permission. See ERR_NVGPUCTRPERM."
    remedy = PROFILERS["ncu"].reader.diagnose([line]).remedy
    assert "dcgmi" in remedy
    assert "as root" in remedy


@pytest.mark.slow
def test_the_refusals_are_in_the_binaries_of_the_real_ncu(ncu_home):
    (folder,) = ncu_home.glob("target/*x64")
    binaries = b"".join((folder / name).read_bytes() for name in ("ncu", "libcuda-injection.so"))
    expected = [words for words in REFUSALS if "sku" not in words.lower()]  # 2026.1 has those too, and 2025.2 does not
    expected.append("Unable to access the following ")
    assert [words for words in expected if words.encode() not in binaries] == []


@pytest.mark.parametrize("level", ["ERROR", "WARNING"])
def test_only_the_metrics_that_ncu_is_unable_to_access_are_left_out(cli, machine, program, level):
    machine()
    ncu = Path(shutil.which("ncu"))
    complaint = f"=={level}== Unable to access the following 1 metrics: {HIT_RATE}."
    shebang, script = ncu.read_text().split("\n", 1)
    ncu.write_text(f'{shebang}\ncase "$*" in *{HIT_RATE}*) export STANDIN_ALSO_NCU="{complaint}";; esac\n{script}')
    words = ("profiler=ncu", "metrics=ipc", "optional_metrics=[l2_tex_hit_rate]", "--format", "json")
    outcome = cli("run", *words, "--", program("echo KERNEL k 5"))
    assert "may not read 'l2_tex_hit_rate'" in outcome.err
    (row,) = outcome.json()
    assert row["ipc"] == 1.25
    assert "l2_tex_hit_rate" not in row


def test_a_warning_of_metrics_that_were_not_asked_for_does_no_harm(cli, machine, program, monkeypatch):
    machine()
    warning = "==WARNING== Unable to access the following 1 metrics: ctc__rx_bytes_data_user.sum."
    monkeypatch.setenv("STANDIN_ALSO_NCU", warning)
    (row,) = cli("run", "profiler=ncu", "metrics=ipc", "--format", "json", "--", program("echo KERNEL k 5")).json()
    assert (row["status"], row["flags"], row["ipc"]) == ("ok", None, 1.25)
