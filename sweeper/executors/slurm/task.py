"""Each task of a Slurm array runs this module.

Jobs that are already in a queue run it as `python -m sweeper.executors.slurm.task STORE RUN_ID`, so its name and its
arguments must stay as they are.
"""

from sweeper.executors.batch.task import main

if __name__ == "__main__":
    raise SystemExit(main())
