"""One launch: choose the tool, make the command, run it, judge it."""
