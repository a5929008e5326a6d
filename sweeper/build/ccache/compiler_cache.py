"""This module sets up the variables under which a build's compilers go through ccache, in a cache of the store's own.

The user's own settings for ccache are left aside, since several of them allow an object file that is out of date.
"""

import contextlib
import functools
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from sweeper.dependencies.folder import is_source
from sweeper.dependencies.tracer_library import NoTracer, preloadable_library
from sweeper.hashing import digest
from sweeper.store.folder import Store, unique_name
from sweeper.store.runs import Run
from sweeper.user_cache import cache_folder

_REDIRECT_SOURCE = Path(__file__).with_name("redirect.c")
_PREPROCESS_SCRIPT = Path(__file__).with_name("preprocess.sh")
_SWITCH_OFF = "CCACHE_DISABLE"
_FILE_WITHOUT_LINE = re.compile(rb"__FILE__(?![^;]*__LINE__)")


class _Tools(NamedTuple):
    """These are the files that it takes to send a compiler through ccache."""

    ccache: str
    redirect: Path
    preprocess: Path


class CompilerCache:
    """A compiler cache holds the object files of a store's builds."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store = store
        self._run = run
        self._folder = store.compiled_objects

    def environment(self, inherited: Mapping[str, str], base_folder: Path | None) -> dict[str, str]:
        """Return the variables of a build's step, which are just the inherited ones where ccache cannot be used.

        A compiler is given each path under `base_folder` as a relative one, so that it is the same in every copy.
        """
        has_plain_path = "$" not in str(self._folder.resolve())  # ccache would take that for a variable
        if _SWITCH_OFF in inherited or not has_plain_path or not self._tools:
            return dict(inherited)

        variables = {name: value for name, value in inherited.items() if not name.startswith("CCACHE_")}
        variables |= {
            "LD_PRELOAD": ":".join(filter(None, [inherited.get("LD_PRELOAD"), str(self._tools.redirect)])),
            "SWEEPER_CCACHE": self._tools.ccache,
            "SWEEPER_CCACHE_GENERATION": self._generation,
            "CCACHE_DIR": str(self._folder),
            "CCACHE_TEMPDIR": str(self._folder / "tmp"),
            "CCACHE_CONFIGPATH": str(self._folder / "ccache.conf"),  # with this, no other file of settings is read
            "CCACHE_NODIRECT": "1",  # the direct mode runs no preprocessor, and misses a new header that hides another
            "CCACHE_PREFIX_CPP": str(self._tools.preprocess),
            "CCACHE_NOHASHDIR": "1",  # or -g would make every copy's objects its own
        }
        if base_folder:
            variables["CCACHE_BASEDIR"] = str(base_folder.resolve())
        return variables

    @functools.cached_property
    def _tools(self) -> _Tools | None:
        ccache = shutil.which("ccache")
        if not ccache:
            return None
        try:
            redirect = preloadable_library(_REDIRECT_SOURCE, "libsweeper")
        except NoTracer:
            return None
        return _Tools(ccache=str(Path(ccache).absolute()), redirect=redirect, preprocess=_installed_script())

    @functools.cached_property
    def _generation(self) -> str:
        """Return the id of the latest run with --fresh. No object file from before that run is used."""
        generation_file = self._folder / "generation"
        (self._folder / "tmp").mkdir(parents=True, exist_ok=True)
        if self._run.is_fresh:
            self._store.write_text(generation_file, self._run.run_id)
            return self._run.run_id
        with contextlib.suppress(FileNotFoundError):
            return generation_file.read_text(encoding="utf-8")
        return ""


def may_find_files_by_own_path(files: Iterable[Path]) -> bool:
    """Return whether a source uses __FILE__ for more than a message, so that a relative path might not serve it."""
    return any(_FILE_WITHOUT_LINE.search(file.read_bytes()) for file in files if is_source(file.name))


def _installed_script() -> Path:
    """Return a copy of the script that can be run, at a path with no space in it, as ccache needs."""
    text = _PREPROCESS_SCRIPT.read_text(encoding="utf-8")
    script = cache_folder() / f"sweeper-preprocess-{digest(text)}.sh"
    if not os.access(script, os.X_OK):
        unfinished = script.with_name(unique_name())
        unfinished.write_text(text, encoding="utf-8")
        unfinished.chmod(0o755)
        unfinished.replace(script)
    return script
