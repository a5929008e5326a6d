"""This package runs a process in a container. `container.py` is where to start."""
