"""A profiler that cannot work here is no point's failure, for a function as for a command."""

from pathlib import Path

import pytest

import sweeper

SANDBOXED = (
    "==ERROR== Failed to initialize the profiler: LibraryNotLoaded. Check that a compatible driver library is loaded.\n"
    "==ERROR== The application returned an error code (9).\n"
)
DIES_UNDER_PROFILER = "if b'profiler.py' in open(f'/proc/{os.getppid()}/cmdline', 'rb').read(): os._exit(9)"
FUNCTIONS = {
    "function": "def f(n): print('KERNEL k 5')",
    "function that dies": f"import os\ndef f(n):\n    {DIES_UNDER_PROFILER}\n    print('KERNEL k 5')",
    "function whose import dies": f"import os\n{DIES_UNDER_PROFILER}\ndef f(n): print('KERNEL k 5')",
}


@pytest.fixture
def campaign(program):
    """Give a function that writes a command or one of FUNCTIONS, and returns the words that sweep it."""

    def words(kind):
        common = ("params.n=1,2,3,4", "passes=[summary]", "--out", "o")
        if kind == "command":
            return *common, "kernels=k", "--", program("echo KERNEL k 5"), "{n}"
        Path("work.py").write_text(FUNCTIONS[kind])
        return *common, "function=work.py:f"

    return words


@pytest.mark.parametrize("kind", ["command", "function"])
@pytest.mark.parametrize(
    ("fault", "value", "told"),
    [
        ("NO_IMPORTER", "1", "its importer (QdstrmImporter) was not found"),
        ("NOTES", "Incompatible CUDA driver version. Please try updating.", "Install an nsys that suits the driver"),
        ("NOTES", "The flux capacitor is cold.", 'nsys says "The flux capacitor is cold"'),
    ],
)
def test_auto_leaves_an_nsys_that_sees_nothing_for_ncu(cli, campaign, machine, monkeypatch, kind, fault, value, told):
    machine()
    monkeypatch.setenv(f"STANDIN_{fault}_NSYS", value)
    messages = cli("run", *campaign(kind)).err
    assert told in messages
    assert "nvprof" not in messages.partition("Carrying on")[0]
    assert sweeper.table("o")[["profiler", "duration"]].to_numpy().tolist() == [["ncu", 5e-9]] * 4
    assert not list(Path("o").rglob("*.qdstrm"))


@pytest.mark.parametrize(
    ("kind", "says", "told"),
    [
        ("command", SANDBOXED, "gVisor"),
        ("function that dies", SANDBOXED, "gVisor"),
        ("function whose import dies", SANDBOXED, "gVisor"),
        ("function", "==ERROR== The flux capacitor is cold.", "flux capacitor"),
        ("function that dies", "==ERROR== The flux capacitor is cold.", "works without it"),
        ("function whose import dies", "==ERROR== The flux capacitor is cold.", "flux capacitor"),
    ],
)
def test_an_ncu_that_cannot_start_fails_no_point(cli, campaign, machine, monkeypatch, kind, says, told):
    machine(tools=["ncu"])
    monkeypatch.setenv("STANDIN_SAYS_NCU", says)
    assert told in cli("run", "profiler=ncu", *campaign(kind), code=2).err
    assert "4 done, 0 failed" in cli("run", *campaign(kind)).err


def test_a_pattern_that_matches_no_kernel_is_not_blamed_on_the_profiler(cli, program, machine):
    calls = machine()
    messages = cli("run", "kernels=blend", "--", program("echo KERNEL fold 5"), code=1).err
    assert "that `kernels` matches. The program ran fold." in messages
    assert [call.tool for call in calls()] == ["nsys"]
