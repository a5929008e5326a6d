"""The report tells a history as `sweeper history` does, and draws what it tells."""

from pathlib import Path

import pytest

from tests.report.charts import traces

pytestmark = pytest.mark.slow


def test_a_drift_a_confirmed_last_run_and_a_crash_are_told_and_drawn(cli, report, program):
    app = program('cost=$(sed -n "$1p" costs); [ $cost != crash ] && echo $cost')
    words = ("params.n=1,2,3", "capture.c=(.+)", "objective=c", "ignore=costs", "--out", "o", "--", app, "{n}")
    for night in range(8):
        is_last = night == 7
        Path("costs").write_text(f"{100 * 0.95**night}\n{200 if is_last else 100}\n{'crash' if is_last else 100}\n")
        cli("run", f"label=night{night}", *words, code=int(is_last))
    Path("costs").write_text("100\n190\ncrash\n")
    cli("history", "o", "--check", "--confirm", code=1)

    page = report("o")
    told = page.inner_text("#steps")
    assert told.split() == cli("history", "o").out.rpartition("\n\n")[2].split()
    assert "From night0 to night7, n=1 got better little by little" in told
    assert "n=2 is 200, which is 2 times its usual level. Measured again, it was 190." in told
    assert "1 point that worked before did not" in told
    assert [trace["y"] for trace in traces(page, "over-time")] == [[100] * 7 + [200], [100, 100], [190]]

    page.select_option("#history-series", "1")
    page.wait_for_function("document.getElementById('over-time').data.length === 2")
    assert traces(page, "over-time")[1]["y"] == pytest.approx([100, 100 * 0.95**7])
