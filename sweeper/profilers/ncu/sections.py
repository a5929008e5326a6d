"""This module lists ncu's sections, which are named sets of its metrics. They are those of release 2025.2."""

from collections.abc import Iterable

PREFIX = "section:"  # marks a request as one for a section, which may be the user's own or a later release's

# ncu's raw page has all the figures of the launch and the machine, whatever was asked for. Each section is listed with
# the starts of the names of those that belong to it.
_FIGURES_BY_SECTION: dict[str, tuple[str, ...]] = {
    "C2CLink": ("c2clink__",),
    "ComputeWorkloadAnalysis": (),
    "InstructionStats": (),
    "LaunchStats": (
        "launch__block_size",
        "launch__cluster_s",
        "launch__func_cache_config",
        "launch__grid_size",
        "launch__preferred_cluster_size",
        "launch__shared_mem_",
        "launch__sm_count",
        "launch__stack_size",
        "launch__thread_count",
        "launch__tpc_",
        "launch__uses_green_context",
        "launch__waves_per_multiprocessor",
    ),
    "MemoryWorkloadAnalysis": (),
    "MemoryWorkloadAnalysis_Chart": (),
    "MemoryWorkloadAnalysis_Tables": (),
    "NumaAffinity": ("numa__",),
    "Nvlink": ("nvlink__",),
    "Nvlink_Tables": ("nvlink__",),
    "Nvlink_Topology": ("nvlink__",),
    "Occupancy": (
        "launch__barrier_count",
        "launch__cluster_max_",
        "launch__occupancy_cluster_",
        "launch__occupancy_limit_",
    ),
    "PmSampling": ("profiler__pmsampler_",),
    "PmSampling_WarpStates": (),
    "SchedulerStats": (),
    "SourceCounters": (),
    "SpeedOfLight": (),
    "SpeedOfLight_HierarchicalDoubleRooflineChart": (),
    "SpeedOfLight_HierarchicalHalfRooflineChart": (),
    "SpeedOfLight_HierarchicalSingleRooflineChart": (),
    "SpeedOfLight_HierarchicalTensorRooflineChart": (),
    "SpeedOfLight_RooflineChart": (),
    "WarpStateStats": (),
    "WorkloadDistribution": (),
}
_FIGURES_OF_UNKNOWN_SECTION = ("launch__",)

REQUESTS_BY_NAME = {section: PREFIX + section for section in _FIGURES_BY_SECTION}


def sections_among(requests: Iterable[str]) -> list[str]:
    """Return the identifiers of the sections that some requests for metrics ask for."""
    return [request.removeprefix(PREFIX) for request in requests if request.startswith(PREFIX)]


def is_figure_of(metric: str, sections: Iterable[str]) -> bool:
    """Return whether a figure of the launch or the machine belongs to any of these sections."""
    return any(metric.startswith(_FIGURES_BY_SECTION.get(name, _FIGURES_OF_UNKNOWN_SECTION)) for name in sections)
