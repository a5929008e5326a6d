"""These are the names of the figures that the static pass gives for a kernel, with no launch."""

from sweeper.gpu import sass

COMPILED = ("registers", "static_shared_memory", "stack_bytes", "spill_bytes", *sass.METRICS)
# These also need the kernel's geometry.
PREDICTED = ("theoretical_occupancy", "blocks_per_sm", "block_size", "dynamic_shared_memory", "waves", "limiter")
NAMES = (*COMPILED, *PREDICTED)
