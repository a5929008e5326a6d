"""An executor gets a run's points measured, on this machine or through a scheduler. `registry.py` lists them."""
