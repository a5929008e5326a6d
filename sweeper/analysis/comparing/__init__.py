"""Sets two versions of a campaign's results side by side, for `sweeper compare`."""
