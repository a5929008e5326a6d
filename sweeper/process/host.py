"""Run as a module: import a function once, and call it at many points. It tells of each on a line of its own output.

Arguments: the file, the function's name, and the job: JSON, or a file of it.
"""

import contextlib
import ctypes
import faulthandler
import functools
import importlib
import importlib.util
import inspect
import io
import json
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from sweeper.gpu.driver import LIBRARY
from sweeper.model import POINT_RANGE, REGION_RANGE

EVENT, RETURNED = "\x1esweeper ", "sweeper: returned "
_NO_CONTEXT = (3, 34, 100, 201, 709)  # of CUresult, in cuda.h: nothing has been launched
_THREADS_WAIT = 2  # seconds


@dataclass
class _State:
    is_hosting: bool = False
    is_profiled: bool = False
    is_measuring: bool = False  # a point, and not its warm-up or a region within a region
    region_seconds: float | None = None


_state = _State()


class _BrokenContext(Exception):
    """After such an error, CUDA refuses all further work in this process."""


def _tell(event: str, **facts: Any) -> None:
    sys.stdout.flush()
    os.write(1, f"{EVENT}{json.dumps({'event': event, **facts})}\n".encode())


@functools.cache
def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(LIBRARY)
    except OSError:
        return None


def _wait_for_gpu() -> None:
    """Wait for the thread's own context, and for each other GPU that the process has used."""
    driver = _driver()
    if not driver:
        return
    results = [driver.cuCtxSynchronize()]
    count = ctypes.c_int()
    driver.cuDeviceGetCount(ctypes.byref(count))  # it stays 0 until the function has started CUDA
    if count.value > 1:
        results += [_wait_for_device(driver, ordinal) for ordinal in range(count.value)]
    for result in results:
        if result and result not in _NO_CONTEXT:
            raise _BrokenContext(f"CUDA error {result}")


def _wait_for_device(driver: ctypes.CDLL, ordinal: int) -> int:
    """Wait for a GPU's primary context, which the runtime and the frameworks share. Return the CUresult."""
    device = ctypes.c_int()
    is_active = ctypes.c_int()
    driver.cuDeviceGet(ctypes.byref(device), ordinal)
    driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(ctypes.c_uint()), ctypes.byref(is_active))
    if not is_active.value:  # retaining it would make one
        return 0
    context = ctypes.c_void_p()
    result = int(driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    if result:
        return result
    result = int(driver.cuCtxPushCurrent_v2(context))
    if not result:
        result = int(driver.cuCtxSynchronize())
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    driver.cuDevicePrimaryCtxRelease(device)
    return result


@functools.cache
def _nvtx() -> ModuleType:
    """Return the package nvtx, whose ranges tell the points apart.

    Where NVTX_DISABLE has turned it off, return a private copy that is on. The function's own ranges stay off.
    """
    package = importlib.import_module("nvtx")
    disabled = os.environ.pop("NVTX_DISABLE", None)
    if disabled is None:
        return package
    spec = importlib.util.find_spec(package.start_range.__module__)
    assert spec and spec.loader
    private_copy = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(private_copy)
    os.environ["NVTX_DISABLE"] = disabled
    return private_copy


@contextlib.contextmanager
def _range(name: str) -> Iterator[None]:
    """Of the kind that spans all threads, since a framework may launch from its own."""
    if not _state.is_profiled:
        yield
        return
    nvtx = _nvtx()
    opened = nvtx.start_range(name)
    try:
        yield
    finally:
        nvtx.end_range(opened)


@contextlib.contextmanager
def region() -> Iterator[None]:
    """Marks what is measured of a function, so that its set-up and compilation stay out. Elsewhere it does nothing."""
    if not _state.is_measuring:
        yield
        return
    _state.is_measuring = False
    _wait_for_gpu()
    _tell("region", opens=True)
    try:
        with _range(REGION_RANGE):
            began = time.perf_counter()
            yield
            _wait_for_gpu()
            _state.region_seconds = (_state.region_seconds or 0) + time.perf_counter() - began
    finally:
        _tell("region", opens=False)
        _state.is_measuring = True


def is_hosting() -> bool:
    return _state.is_hosting


@dataclass(frozen=True)
class SentFunction:
    """A function, with the globals that its caller has changed since their modules were imported."""

    function: bytes | tuple[str, str]  # its pickle, or its file and its name
    values: Sequence[tuple[str | None, Sequence[str], bytes]]  # a module, or None for that file; a name; a pickle


def _import(file: Path) -> ModuleType:
    root = file.parent
    parts = [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").exists():
        parts.insert(0, root.name)
        root = root.parent
    sys.path.insert(0, str(root))
    if parts[:-1]:
        importlib.import_module(".".join(parts[:-1]))
    spec = importlib.util.spec_from_file_location(".".join(parts), file)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))  # a cached .pyc misses an edit within the second
    return module


def _attribute(owner: Any, names: Sequence[str]) -> Any:
    return functools.reduce(getattr, names, owner)


def _receive(sent: SentFunction) -> Any:
    if isinstance(sent.function, bytes):
        script = None
        function = pickle.loads(sent.function)
    else:
        script = _import(Path(sent.function[0]))
        function = _attribute(script, sent.function[1].split("."))

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return _attribute(script, name.split("."))

    for module, (*owners, name), value in sent.values:
        owner = _attribute(importlib.import_module(module) if module else script, owners)
        setattr(owner, name, Unpickler(io.BytesIO(value)).load())
    return function


def _load(file: Path, name: str) -> Callable[..., Any]:
    function = (
        pickle.loads(file.read_bytes()) if file.suffix == ".pickle" else _attribute(_import(file), name.split("."))
    )
    if isinstance(function, SentFunction):
        function = _receive(function)
    if not callable(function):
        raise TypeError(f"'{name}' is not a function")
    return function  # type: ignore[no-any-return]


def _taken(function: Callable[..., Any], names: list[str], optional: list[str]) -> list[str]:
    """The arguments that it is given. Raises TypeError if it lacks a parameter, or needs another."""
    signature = inspect.signature(function)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    taken = [name for name in names if name in signature.parameters or takes_any or name not in optional]
    signature.bind_partial(**dict.fromkeys(taken))
    signature.bind(**dict.fromkeys(taken))
    return taken


def _as_metrics(returned: Any, name: str = "") -> dict[str, float | str]:
    """Its numbers and words, by name. An array is left out."""
    if hasattr(returned, "_asdict"):
        returned = returned._asdict()
    elif isinstance(returned, tuple):
        returned = {f"{'' if name else 'result_'}{at}": item for at, item in enumerate(returned)}
    if isinstance(returned, Mapping):
        parts = (_as_metrics(item, f"{name}_{key}" if name else str(key)) for key, item in returned.items())
        return {key: value for part in parts for key, value in part.items()}
    if isinstance(returned, str):
        return {name or "result": returned[:1000]}
    if not getattr(returned, "shape", ()):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return {name or "result": float(returned)}
    return {}


def _call(function: Callable[..., Any], at: int, arguments: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    """Return the `seconds` that are measured of a call, and those of the `whole` call."""
    for calls_left in reversed(range(job.get("warmup", 0) + 1)):
        _tell("begin", at=at)
        if job.get("timeout"):  # this works even if the function holds Python's lock
            faulthandler.dump_traceback_later(job["timeout"], exit=True, file=2)
        _state.is_measuring, _state.region_seconds = not calls_left, None
        with _range(POINT_RANGE), contextlib.nullcontext() if calls_left else _range(f"{POINT_RANGE}-{at}"):
            began = time.perf_counter()
            returned = function(**arguments)
            _wait_for_gpu()
            seconds = time.perf_counter() - began
    if inspect.isgenerator(returned) or inspect.isawaitable(returned) or inspect.isasyncgen(returned):
        raise TypeError("it uses `yield` or `async`, so calling it ran nothing. Wrap it in a function that runs it")
    if metrics := _as_metrics(returned):
        print(f"\n{RETURNED}{json.dumps(metrics)}", file=sys.__stdout__, flush=True)
    return {"seconds": seconds if _state.region_seconds is None else _state.region_seconds, "whole": seconds}


def _in_words(error: BaseException) -> str:
    traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")[:300]


def main(file: str, name: str, given: str) -> int:
    job = json.loads(given if given.startswith("{") else Path(given).read_bytes())
    _state.is_hosting, _state.is_profiled, sys.argv = True, job.get("profiled", False), [file]
    sys.path += [entry for entry in job.get("path", ()) if entry not in sys.path]
    os.dup2(1, 2)  # whatever relays the two streams, stderr then stays between the events of its own point
    faulthandler.enable(2)
    _tell("start")
    _driver()  # or the first point would pay for loading it
    try:
        function = _load(Path(file), name)
        taken = _taken(function, list(job["points"][0]), job.get("optional", []))
    except BaseException as error:
        _tell("unusable", error=_in_words(error))
        return 2
    for at, values in enumerate(job["points"]):
        try:
            facts = _call(function, at, {key: values[key] for key in taken}, job)
        except BaseException as error:
            facts = {"error": _in_words(error)}
            try:
                _wait_for_gpu()
            except _BrokenContext:
                _tell("end", **facts, is_last=True)
                os._exit(1)
        faulthandler.cancel_dump_traceback_later()
        _tell("end", **facts)
    return 0


def leave(code: int) -> NoReturn:
    """Python would wait for any thread that the function left running. C's exit lets a profiler write its records."""
    if any(not each.daemon and each is not threading.main_thread() for each in threading.enumerate()):
        ending = threading.Timer(_THREADS_WAIT, ctypes.CDLL(None).exit if os.name == "posix" else os._exit, [code])
        ending.daemon = True
        ending.start()
    raise SystemExit(code)


if __name__ == "__main__":
    # `sweeper.region` is that of the imported module, and not of this copy.
    host = importlib.import_module("sweeper.process.host")
    host.leave(host.main(*sys.argv[1:]))
