"""This module takes an ssh process from the host's shell to a Python that has the environment of a login.

Banners and rc files may print anything, so the host reports each step in a line that begins with a mark.
"""

import contextlib
import shlex
from pathlib import Path
from types import ModuleType

from sweeper.config.hosts_section import Host
from sweeper.errors import SweeperError
from sweeper.hosts.link import Unreachable
from sweeper.hosts.ssh.process import END_OF_BANNER, Ssh
from sweeper.text.display import printable

_MARK = "sweeper-link-step"
_LOGGED_IN = "logged-in"
_ENDED = "ended"
_SETUP_FAILED = "setup-"  # and the line's index
_STEP_SECONDS = 300  # by judgement, enough for `setup` to activate an environment on a slow shared disk
_LONGEST_LINE_BYTES = 65536
_VERSIONED_NAMES = [f"python3.{minor}" for minor in range(20, 9, -1)]
_PYTHON_ADVICE = "Name one as in hosts=[{name: NAME, python: PATH}], or load one in the host's setup."

# /bin/sh reads the whole of the braces before it runs any of it, and so leaves the rest of stdin to Python.
# A profile may end its shell, as by `exec zsh`. login.sh sends a signal once it runs, and else is run with no profile.
_SCRIPT = """{{
echo {end_of_banner} >&2
printf '\\n%s\\n' '{mark} {logged_in}'
trap 'printf "\\n%s\\n" "{mark} {ended}"' EXIT
trap exit USR1
cd 2>/dev/null
sweeper_shell=$(command -v bash || echo /bin/sh)
sweeper_script='set +aeu; sweeper_parent=$1 sweeper_shell=$2 sweeper_path=$3; set --; '{script}
exec 8<&0 9>&1
"$sweeper_shell" -l -c "$sweeper_script" sh $$ "$sweeper_shell" "$PATH" </dev/null >/dev/null
"$sweeper_shell" -c "$sweeper_script" sh $$ "$sweeper_shell" "$PATH" </dev/null >/dev/null
exit
}}
"""


class Login:
    """A login follows the steps by which a host gets ready to serve a link."""

    def __init__(self, ssh: Ssh, host: Host) -> None:
        self.ssh = ssh
        self._host = host
        self._last_line = ""  # a shell that refuses the user says so on stdout

    def start_python(self, module: ModuleType, *arguments: str) -> None:
        """Log in, and call `main` of a module that stands alone, with the mark and these arguments."""
        source = Path(str(module.__file__)).read_text(encoding="utf-8")
        # Python puts the current folder on sys.path, where a file of the user's could hide a standard module.
        program = f"import sys\nsys.path[:] = filter(None, sys.path)\n{source}\nmain(*{(_MARK, *arguments)!r})\n"
        seconds = self.ssh.login_seconds
        with self.ssh.within(seconds):
            self._send(_script(self._host, program).encode("utf-8", "surrogateescape"))
            step = self._next_step()
        if step is None:
            raise self._unreachable(f"ssh has not logged in within {seconds} s")
        self.ssh.note_login()

    def send(self, content: bytes) -> None:
        """Write what the host's last step has asked for."""
        with self.ssh.within(_STEP_SECONDS):
            self._send(content)

    def _send(self, content: bytes) -> None:
        """Write to the host. If the link has dropped, the wait for the next step will say why."""
        with contextlib.suppress(OSError):
            self.ssh.requests.write(content)
            self.ssh.requests.flush()

    def wait_for(self, *expected: str) -> str:
        """Return the host's next step if it is one of these, and else raise the error that it stands for."""
        with self.ssh.within(_STEP_SECONDS):
            step = self._next_step()
        if step is None:
            raise self._unreachable(f"it has not got through its profile and setup within {_STEP_SECONDS} s")
        if step not in expected:
            raise SweeperError(self._failure(step))
        return step

    def _next_step(self) -> str | None:
        for line in iter(lambda: self.ssh.answers.readline(_LONGEST_LINE_BYTES), b""):
            text = line.decode(errors="replace").strip()
            mark, _, step = text.partition(" ")
            if mark == _MARK:
                self._last_line = ""
                return step
            self._last_line = text or self._last_line
        return None

    def _unreachable(self, if_timed_out: str) -> Unreachable:
        words = self.ssh.last_words()
        if self.ssh.has_timed_out:
            return Unreachable(_with_cause(if_timed_out, words))
        if self.ssh.is_hung_up:
            return Unreachable("the link was closed.")
        return Unreachable(words or printable(self._last_line) or "ssh has ended, and has not said why.")

    def _failure(self, step: str) -> str:
        if step == "no-python":
            return f"there is no Python 3.10 or later on its PATH. {_PYTHON_ADVICE}"
        words = self.ssh.last_words()
        if step == "bad-python":
            return _with_cause(f"python: '{self._host.python}' is not a Python 3.10 or later", words)
        for index, line in enumerate(self._host.setup):
            if step == f"{_SETUP_FAILED}{index}":
                return _with_cause(f"setup: '{line}' has failed", words)
        return _with_cause("sweeper could not start there", words)


def _with_cause(problem: str, words: str) -> str:
    return f"{problem}: {words}" if words else f"{problem}."


def _script(host: Host, program: str) -> str:
    """Return what /bin/sh is to run. Whatever the user has written is in it only as the quoted value of a variable."""
    variables = {
        "mark": _MARK,
        "program": program,
        "python": host.python,
        "versioned_names": " ".join(_VERSIONED_NAMES),
        "setup_lines": str(len(host.setup)),
    }
    for index, line in enumerate(host.setup):
        variables[f"setup_{index}"] = line
    assignments = "".join(f"sweeper_{name}={shlex.quote(value)}\n" for name, value in variables.items())
    script = assignments + Path(__file__).with_name("login.sh").read_text(encoding="utf-8")
    return _SCRIPT.format(
        end_of_banner=END_OF_BANNER, mark=_MARK, logged_in=_LOGGED_IN, ended=_ENDED, script=shlex.quote(script)
    )
