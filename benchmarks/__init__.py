"""The benchmarks measure speed and memory, as ratios side by side. docs/reference/performance.md has the figures."""
