"""Works out which checks of its answer each point has passed: `verify`, and each tool of the sanitizer."""

import pandas as pd

from sweeper.frames import holds_for
from sweeper.model import Goal, Status
from sweeper.specs.passes import TOLERANCE
from sweeper.store.entries import settings_in

VERIFY = "verify"


def checks_asked(goal: Goal) -> list[str]:
    """Return the names of the checks that a campaign asks of its winners."""
    return [*([VERIFY] if goal.verifies else []), *goal.sanitize]


def passed_checks(rows: pd.DataFrame, goal: Goal, points: pd.Index) -> pd.Series:
    """Return, by point, the names of the checks that it has passed, with commas between them."""
    passed = pd.Series("", points, dtype=object)
    for check in checks_asked(goal):
        if check == VERIFY:
            is_of_check = holds_for(rows["options"], lambda options: TOLERANCE in settings_in(options))
        else:
            is_of_check = (rows["pass_name"] == check).to_numpy()
        checked = rows.loc[is_of_check, ["measurement", "status"]]
        has_passed = (checked["status"] == Status.OK).groupby(checked["measurement"]).all()
        passed[points.isin(has_passed.index[has_passed])] += f",{check}"
    return passed.str.lstrip(",")
