"""This package runs a campaign as job arrays, in the same way under every scheduler in `executors/schedulers/`."""
