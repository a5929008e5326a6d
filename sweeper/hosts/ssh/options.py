"""This module reads the user's ssh settings for a host, and says which few of them a link overrides."""

import subprocess
from dataclasses import dataclass

# These times are a matter of judgement. A link that has gone silent is given up after the interval times the count.
_CONNECT_SECONDS = 20
_ALIVE_INTERVAL_SECONDS = 15  # ssh's own count is 3
_SETTINGS_SECONDS = 20  # a config may run commands and look names up

# A link is a plain pipe to one command, and opens no port. An old ssh refuses a key that it does not know, so each of
# these is passed only if `ssh -G` lists it.
_PLAIN_PIPE = {
    "ClearAllForwardings": "yes",
    "ForwardX11": "no",
    "Tunnel": "no",
    "RemoteCommand": "none",
    "SessionType": "default",
    "StdinNull": "no",
    "ForkAfterAuthentication": "no",
}


@dataclass(frozen=True)
class Settings:
    """These are the settings that ssh would use for a host, as `ssh -G` lists them, with keys in lower case."""

    values: dict[str, str]

    def is_set(self, key: str) -> bool:
        """Return whether a setting that is off by default has been turned on."""
        return self.values.get(key.lower(), "none") not in ("none", "no", "false", "0")

    @property
    def can_force_askpass(self) -> bool:
        """Return whether ssh obeys SSH_ASKPASS_REQUIRE, which came in OpenSSH 8.4. This key came in 8.5."""
        return "pubkeyacceptedalgorithms" in self.values

    @property
    def may_miss_silence(self) -> bool:
        """Return whether the link may go through an earlier ssh's connection, which does not check on the host."""
        return self.is_set("ControlPath") and not self.is_set("ServerAliveInterval")

    @property
    def connect_seconds(self) -> int:
        """Return how long the host has to answer."""
        written = self.values.get("connecttimeout", "")
        return int(written) if written.isdigit() and int(written) else _CONNECT_SECONDS


def settings_for(program: str, host_name: str) -> Settings:
    """Ask ssh, which makes no connection for it. If it cannot say, there are none, and the login will tell why."""
    try:
        process = subprocess.run(
            [program, "-G", "--", host_name],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SETTINGS_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Settings({})
    values = {}
    for line in process.stdout.splitlines():
        key, _, value = line.partition(" ")
        values[key] = value
    return Settings(values)


def link_options(settings: Settings, *, can_ask: bool) -> list[str]:
    """Return the options for ssh. `can_ask` says whether anyone is there to type a password."""
    overrides = {key: value for key, value in _PLAIN_PIPE.items() if key.lower() in settings.values}
    if not settings.is_set("ServerAliveInterval"):
        overrides["ServerAliveInterval"] = str(_ALIVE_INTERVAL_SECONDS)
    if not can_ask:
        overrides["BatchMode"] = "yes"  # or ssh would try empty passwords, which can lock an account
    # ssh's clock runs on while the user types the password of a jump host.
    may_ask_on_the_way = can_ask and (settings.is_set("ProxyJump") or settings.is_set("ProxyCommand"))
    if not settings.is_set("ConnectTimeout") and not may_ask_on_the_way:
        overrides["ConnectTimeout"] = str(_CONNECT_SECONDS)

    options = ["-T"]
    for key, value in overrides.items():
        options += ["-o", f"{key}={value}"]
    return options
