"""A site's template is a Jinja file from which batch scripts are made. This module reads it, fills it and checks it."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from sweeper.errors import SweeperError, did_you_mean

TIME_NAMES = ("walltime", "minutes")

# A template without {{ directives }} honours each of these keys only if it uses one of these names.
_NAMES_BY_KEY: dict[str, Collection[str]] = {
    "partition": ("queue",),
    "queue": ("queue",),
    "account": ("account",),
    "time": TIME_NAMES,
    "gpus": ("gpus",),
    "gres": ("gpus",),
    "cpus_per_task": ("cpus",),
    "mem": ("megabytes",),
    **dict.fromkeys(("qos", "constraint", "gpu_resource", "sbatch", "qsub", "bsub"), ()),
}


class SiteTemplate:
    """This is a template that has been read, with the names that it uses."""

    def __init__(self, written_path: str, root: Path) -> None:
        import jinja2
        import jinja2.meta

        self._shown = written_path
        try:
            source = (root / os.path.expanduser(written_path)).read_text("utf-8-sig")  # noqa: PTH111
        except OSError as error:
            raise SweeperError(f"{written_path} cannot be read: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise SweeperError(f"{written_path} is not UTF-8 text. Save it as that.") from None

        environment = jinja2.Environment(
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            comment_start_string="{##",  # Jinja's own is part of the shell's ${#name}
            comment_end_string="##}",
            finalize=self._refuse_none,
        )
        try:
            self.names = jinja2.meta.find_undeclared_variables(environment.parse(source))
            self._template = environment.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise SweeperError(f"{written_path}, line {error.lineno}: {error.message}") from None

    @staticmethod
    def _refuse_none(value: object) -> object:
        if value is None:
            raise SweeperError(
                "it prints a value whose key is not set. Set the key, or put the line within {% if NAME %} and "
                "{% endif %}."
            )
        return value

    def script(
        self, blocks: Mapping[str, str], values: Mapping[str, Callable[[], object]], written_keys: Collection[str]
    ) -> str:
        """Return the script. Each of `blocks` is some lines of it, and `values` are worked out only if used."""
        known = [*blocks, *values]
        unknown = sorted(self.names.difference(known))
        if unknown:
            raise SweeperError(
                f"{self._shown} uses '{unknown[0]}', which is not a name that sweeper fills in."
                f"{did_you_mean(unknown[0], known)}"
            )
        used_values = {name: value_of() for name, value_of in values.items() if name in self.names}
        try:
            script = self._template.render(**blocks, **used_values)
        except Exception as error:  # a template is a program, and may fail in any way
            raise SweeperError(f"{self._shown} cannot be filled in: {error}") from None

        self._require_what_tasks_need(script.splitlines(), blocks)
        if blocks["directives"] not in script:
            self._require_use_of(written_keys)
        return script if script.startswith("#!") else f"#!/bin/bash\n{script}"

    def _require_what_tasks_need(self, lines: list[str], blocks: Mapping[str, str]) -> None:
        """Raise an error unless a script has the array's options, the set-up and the command, in that order."""
        first_command = next((row for row, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), len(lines))
        if not set(blocks["array_directives"].splitlines()) <= set(lines[:first_command]):
            raise SweeperError(
                f"{self._shown} needs {{{{ directives }}}} or {{{{ array_directives }}}} on a line of its own, not "
                "indented, before its first command."
            )

        rest = "\n".join(["", *(line.strip() for line in lines[first_command:]), ""])
        setup = "\n".join(["", *(line.strip() for line in blocks["setup"].splitlines()), ""])
        if setup not in rest:
            raise SweeperError(f"{self._shown} needs {{{{ setup }}}} on a line of its own, which prepares each task.")
        if f"\n{blocks['command']}\n" not in rest[rest.index(setup) :]:
            raise SweeperError(
                f"{self._shown} needs {{{{ command }}}} on a line of its own after {{{{ setup }}}}, which starts each "
                "task. To start the program through something else, use the key prefix."
            )

    def _require_use_of(self, written_keys: Collection[str]) -> None:
        """Raise an error if the campaign sets a key that the template would drop."""
        for key in written_keys:
            if key in _NAMES_BY_KEY and not self.names.intersection(_NAMES_BY_KEY[key]):
                choices = " or ".join(f"{{{{ {name} }}}}" for name in (*_NAMES_BY_KEY[key], "directives"))
                raise SweeperError(f"{self._shown} would drop executor.{key}. Use {choices} in it, or remove the key.")
