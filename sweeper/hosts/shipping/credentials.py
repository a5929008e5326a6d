"""This module recognises private keys and other credentials, by their names and by their content."""

import re
from collections.abc import Sequence
from contextlib import suppress

from sweeper.config import secrets
from sweeper.config.yaml_file import parse_yaml
from sweeper.errors import SweeperError
from sweeper.text.files import decode

INSPECTED_BYTES = 1 << 20  # of a file's start. By judgement, a longer file is data or a program

_FOLDERS = frozenset({".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".kaggle", ".password-store", "gcloud"})
_FILE_NAME = re.compile(
    r"id_[^.]+|id_(rsa|dsa|ecdsa|ed25519).*(?<!\.pub)"
    r"|\.env(\..+)?(?<!\.example)(?<!\.sample)(?<!\.template)|\.envrc|(secrets?|credentials)\.(env|json|ya?ml|toml)"
    r"|[._]netrc|\.(git-credentials|pypirc|npmrc|pgpass|s3cfg|boto|htpasswd|vault-token|xauthority)"
    r"|\.?credentials|kaggle\.json|rclone\.conf|client_secret.*\.json"
    r"|.+\.(key|ppk|p12|pfx|jks|keystore|keytab|kdbx)",
    re.IGNORECASE,
)
# Each starts with fixed text, since one pattern with alternatives would be many times slower.
_CONTENTS = [
    re.compile(pattern)
    for pattern in (
        # PEM, OpenSSH, PGP and ssh.com, also within JSON. Code that only looks for such a header has no body after it.
        rb"PRIVATE KEY( BLOCK)? ?-{4,5}(\s|\\[rn]|[\"']\s+[\"'])*[A-Za-z0-9+/]{3}",
        rb"PuTTY-User-Key-File-\d: ",
        rb"AGE-SECRET-KEY-1[A-Z0-9]{58}",
        rb"aws_secret_access_key\s*[=:]\s*[\"']?[A-Za-z0-9+/]{40}",
        rb"AWS_SECRET_ACCESS_KEY\s*[=:]\s*[\"']?[A-Za-z0-9+/]{40}",
        rb"gh[pousr]_[A-Za-z0-9]{36}\b",  # GitHub's tokens
        rb"github_pat_\w{82}\b",
        rb"hf_[A-Za-z]{34}\b",  # Hugging Face's
    )
]
# In DER, PKCS #1 and #8 begin with version 0, and then a modulus or an algorithm. SEC 1 has version 1, then the key.
_BINARY_KEY = re.compile(
    rb"\x30(\x82..|\x81.|.)\x02\x01(\x00(\x02[\x81\x82]|\x30.\x06)|\x01\x04[\x20\x30\x42])", re.DOTALL
)
_PROGRAM_START = b"\x7fELF"  # a library for cryptography has keys for testing itself
_PUBLIC_PEM = re.compile(rb"-----BEGIN [A-Z0-9 ]*(CERTIFICATE|PUBLIC KEY|PARAMETERS|CRL)")
YAML_SUFFIXES = (".yaml", ".yml")


def has_name_of_credential(parts: Sequence[str], *, is_folder: bool) -> bool:
    """Return whether the parts of a path are those under which tools keep credentials."""
    if not _FOLDERS.isdisjoint(parts):
        return True
    return not is_folder and bool(_FILE_NAME.fullmatch(parts[-1]))


def holds_credential(name: str, start: bytes) -> bool:
    """Return whether the start of a file has a private key, a token, or a campaign's secret."""
    if start.startswith(_PROGRAM_START):
        return False
    if _BINARY_KEY.match(start) or any(pattern.search(start) for pattern in _CONTENTS):
        return True
    if name.lower().endswith(".pem"):
        return not _PUBLIC_PEM.search(start)
    return name.endswith(YAML_SUFFIXES) and b"env" in start and _is_campaign_with_secret(start)


def _is_campaign_with_secret(content: bytes) -> bool:
    """Return whether a campaign's file spells out a value of `env` that is hidden."""
    with suppress(SweeperError):
        written = parse_yaml(decode(content))
        if isinstance(written, dict) and isinstance(written.get("env"), dict):
            return any("${" not in str(written["env"][name]) for name in secrets.stand_ins(written))
    return False
