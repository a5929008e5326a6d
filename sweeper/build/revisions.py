"""Finds each point's program, and hashes all that its results depend on into a revision."""

import functools
import json
import os
import re
import shutil
from pathlib import Path

from sweeper.build.specs import BuildSpecs
from sweeper.config.template import Values
from sweeper.errors import SweeperError, did_you_mean
from sweeper.model import digest

_INTERPRETER = re.compile(
    r"(python|pypy|py|bash|sh|dash|zsh|perl|ruby|julia|node|rscript|lua|octave|pwsh|env|uv)[0-9.]*"
)
_BUILT = "{binary}"


class Revisions:
    def __init__(self, specs: BuildSpecs, *, with_compilers: bool = True) -> None:
        self.specs, self._campaign, self._sources = specs, specs.campaign, specs.sources
        self._builds = self._campaign.builds
        self._suffix = f"-{digest(*specs.compilers.values(), length=4)}" if self._builds and with_compilers else ""
        self.programs: dict[str, str] = {}  # from the word in a command to an absolute path
        self._program = functools.cache(self._find_program)

    def locate(self, word: str, key: str = "command") -> str:
        """A path is relative to the campaign's file; a bare name is looked for on PATH."""
        if word not in self.programs:
            root = self._campaign.root
            own = Path(word).name != word
            path = root / Path(word).expanduser()
            found = shutil.which(str(path) if own else word, path=self.specs.env.get("PATH"))
            if not found and own and path.is_file():
                raise SweeperError(
                    f"{key}: '{word}' is not executable. Run chmod +x on it, or name its interpreter first."
                )
            if not found and own:
                near = did_you_mean(
                    path.name, [p.name for p in path.parent.glob("*") if p.is_file() and os.access(p, os.X_OK)]
                )
                raise SweeperError(f"{key}: the program '{word}' does not exist in {root}.{near or ' Build it first.'}")
            if not found:
                fix = f"Did you mean ./{word}?" if path.is_file() else "Install it, or give its path."
                raise SweeperError(f"{key}: the program '{word}' is not on PATH. {fix}")
            self.programs[word] = str(Path(found).absolute())
        return self.programs[word]

    def of(self, values: Values) -> str:
        parts, _ = self._launch_inputs(values)
        text = "\0".join([*parts, *(self.specs.of(build, values).sources for build in self._builds)])
        return digest(self.specs.portable(text) if os.sep in text else text, length=12) + self._suffix

    def given(self, values: Values) -> str:
        """A hash of all that a launch gets besides its built program."""
        return digest(self.specs.portable("\0".join(self._launch_inputs(values)[0])))

    def files(self, values: Values) -> list[Path]:
        """Those that the revision hashes, and that a launch reads."""
        return self._launch_inputs(values)[1]

    def _launch_inputs(self, values: Values) -> tuple[list[str], list[Path]]:
        campaign, known, files = self._campaign, self._campaign.placeholders(values), []
        parts = campaign.command.render(known) or [""]
        if function := campaign.function:
            if not (file := campaign.root / function.file).is_file():
                raise SweeperError(f"function: the file '{function.file}' does not exist in {campaign.root}.")
            is_pickle = file.suffix == ".pickle"  # which is named by what it holds
            files += [] if is_pickle else [file]
            arguments = json.dumps(campaign.arguments(values), sort_keys=True)
            parts = [file.stem if is_pickle else self._sources.hash(file), function.name, arguments]
        elif parts[0] != _BUILT:
            if script := self.script(parts, known):
                files.append(script[1])
                parts[script[0]] = self._sources.hash(script[1])
            program, parts[0], _ = self._program(parts[0])
            files.append(program)
        if campaign.env:
            parts += [f"{name}={value.render(known)}" for name, value in sorted(campaign.env.items())]
        if campaign.prefix.words:
            parts += ["prefix", *campaign.prefix.render(known)]
        if not isinstance(campaign.gpus, int):  # a fixed count is among each pass's options
            parts += ["gpus", str(campaign.gpus_at(values))]
        if campaign.cwd:
            parts += ["cwd", campaign.cwd.render(known)]
            if "scratch" not in campaign.cwd.names and not (campaign.root / parts[-1]).is_dir():
                raise SweeperError(f"cwd: '{parts[-1]}' is not a folder in {campaign.root}.")
        if campaign.stdin and (name := campaign.stdin.render(known)):
            if not (campaign.root / name).is_file():
                raise SweeperError(f"stdin: '{name[:200]}' is not a file in {campaign.root}. Give the name of one.")
            files.append(campaign.root / name)
            parts += ["stdin", self._sources.hash(files[-1])]
        for pattern in campaign.inputs:
            files += (matching := self._sources.matching(pattern.render(known)))
            parts += [f"{path.name}={self._sources.hash(path)}" for path in matching]
        return parts, files

    def _find_program(self, word: str) -> tuple[Path, str, bool]:
        """Its path, its hash, and whether it is an interpreter."""
        path = Path(self.locate(word.replace("{arch}", self.specs.arch)))
        return path, self._sources.hash(path), bool(_INTERPRETER.fullmatch(path.name.lower().removesuffix(".exe")))

    def script(self, argv: list[str], known: Values) -> tuple[int, Path] | None:
        """If the program is an interpreter: which word is its script, and where that is."""
        campaign = self._campaign
        for at, word in enumerate(argv[1:], 1) if self._program(argv[0])[2] else ():
            if word in ("-c", "-m"):
                break
            folders = [campaign.root / campaign.cwd.render(known), campaign.root] if campaign.cwd else [campaign.root]
            if path := next((f / word for f in folders if os.path.isfile(f / word)), None):  # noqa: PTH113
                return at, path
            if re.fullmatch(r"[^=-][^=]*\.(py|sh|pl|rb|jl|js|R|lua)", word):
                raise SweeperError(f"command: the script '{word}' does not exist in {campaign.root}.")
        return None
