"""These are the names of the figures that the static pass gives for a kernel, with no launch."""

from sweeper.gpu import sass

COMPILED = ("registers", "static_shared_memory", "stack_bytes", "spill_bytes", *sass.METRICS)
# These also need the kernel's geometry.
PREDICTED = ("theoretical_occupancy", "blocks_per_sm", "block_size", "dynamic_shared_memory", "waves", "limiter")
NAMES = (*COMPILED, *PREDICTED)

# Past this many kernels, of which none is known to have run, a table of all is of no use. The number is a judgement.
MOST_UNCHOSEN_KERNELS = 8
