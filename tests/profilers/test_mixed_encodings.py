"""Logs that are not in one encoding throughout."""

from pathlib import Path

import pytest

import sweeper

LOG = """\
==1== Profiling application: ./app
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,ms,ms,ms,
"GPU activities",100.0,8.0,2,4.0,3.9,4.1,"count(int)"
"""


@pytest.mark.parametrize("first_part", [LOG, ""])
def test_a_launch_in_utf16_with_no_byte_order_mark_is_refused_and_not_lost(first_part):
    Path("log.csv").write_bytes(first_part.encode() + LOG.encode("utf-16-le"))
    with pytest.raises(sweeper.SweeperError, match="part of it is in UTF-16"):
        sweeper.read_log("log.csv")


def test_a_programs_own_utf16_output_does_not_stop_its_log_from_being_read():
    Path("log.csv").write_bytes("wide characters from wprintf".encode("utf-16-le") + b"\n" + LOG.encode())
    assert sweeper.read_log("log.csv")["mean"].tolist() == [0.004]
