"""This module recognises a Chrome trace by its content, unpacks it, and parses its JSON."""

import gzip
import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeper.errors import SweeperError
from sweeper.profilers.pytorch import invalid_json
from sweeper.profilers.pytorch.devices import DEVICE_LISTS
from sweeper.profilers.pytorch.events import EventCollector, Events

WARNINGS = "WARNING"  # the key under which some builds of Kineto keep what they have logged

_DISTRIBUTED_INFO = "distributedInfo"
_GZIP_MAGIC = b"\x1f\x8b"
_START_BYTES = 128 * 1024  # are searched for a sign of a trace, before a file is read whole; the size is a judgement
_MAX_RANK = 2**31 - 1  # a store holds a rank in 32 bits

# Kineto's header comes before the events, and may be longer than the start that is searched.
_START_OF_TRACE = re.compile(r'\s*[{\[].*?"(?:traceEvents|ph|schemaVersion|deviceProperties)"\s*:', re.DOTALL)
_SIGN_OF_TRACE = re.compile(r'"(?:traceEvents|ph|deviceProperties)"\s*:')
# Other tools have a category "kernel" too, as sweeper's own export does. Only PyTorch writes these.
_SIGN_OF_PYTORCH = re.compile(
    r'"(?:schemaVersion|deviceProperties|computeProperties|registers per thread|External id|correlation)"\s*:'
    r'|"cat"\s*:\s*"(?:cpu_op|cuda_runtime|gpu_memcpy|gpu_memset|(?:gpu_)?user_annotation)"'
    r'|"pid"\s*:\s*"CPU functions"'
)


@dataclass(frozen=True)
class Trace:
    """A trace is what one process recorded: the events that sweeper uses, and the keys that stand beside them."""

    events: Events
    header: Mapping[str, Any]

    @property
    def rank(self) -> int | None:
        """Return the process's rank in torch.distributed, if it has one."""
        distributed = self.header.get(_DISTRIBUTED_INFO)
        rank = distributed.get("rank") if isinstance(distributed, dict) else None
        return rank if isinstance(rank, int) and 0 <= rank <= _MAX_RANK else None


def chrome_trace_in(path: Path, start: bytes) -> str | None:
    """Return the text of a file that starts with these bytes, or None if it is no Chrome trace, gzipped or plain."""
    opener = gzip.open if start.startswith(_GZIP_MAGIC) else open
    is_trace = False
    try:
        with opener(path, "rb") as file:
            # `read1` gives what it can of a gzip that is cut short, so that such a trace is still known for one.
            is_trace = bool(_START_OF_TRACE.match(_decoded(file.read1(_START_BYTES))))
            if not is_trace:
                return None
            file.seek(0)
            text = _decoded(file.read())
    except (EOFError, OSError, zlib.error) as error:
        if not is_trace:
            return None
        raise SweeperError(f"it is damaged or cut short: {error}. Import the whole file.") from None
    return text if _SIGN_OF_TRACE.search(text) else None


def is_from_pytorch(text: str) -> bool:
    """Return whether PyTorch's profiler wrote a Chrome trace."""
    return bool(_SIGN_OF_PYTORCH.search(text))


def parse(text: str) -> Trace:
    """Return the trace in some JSON, which is an object with `traceEvents` or else a bare list of events."""
    collector = EventCollector()
    try:
        document = json.loads(text, strict=False, object_hook=collector.take)
    except (ValueError, RecursionError):
        collector = EventCollector()
        for event in invalid_json.events_in(text):
            collector.take(event)
        document = invalid_json.values_in(text, (*DEVICE_LISTS, _DISTRIBUTED_INFO, WARNINGS))
    return Trace(events=collector.events(), header=document if isinstance(document, dict) else {})


def _decoded(content: bytes) -> str:
    """Return some JSON as text. Kineto copies stray bytes into the names of Python's frames, which do no harm."""
    return content.decode(json.detect_encoding(content), errors="replace")
