"""This package runs a campaign as a Slurm job array."""
