"""This package holds the entry point that Slurm's jobs name."""
