"""A workspace is the private folder on a host that serves one store at home."""

import os
from pathlib import Path


def private_folder() -> Path:
    """Return the folder of this host under which is all that other machines have put here."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sweeper", "guest")


class Workspace:
    """A workspace knows where its parts are. It is made on the host, from the name that home has chosen."""

    def __init__(self, name: str) -> None:
        self.path = private_folder() / "workspaces" / name
        self.files = self.path / "files"  # the copy of the campaign's folder
        self.store = self.path / "store"
        self.job = self.path / "job"  # the state and the messages of the latest job

    def forerunners(self) -> list["Workspace"]:
        """Return the workspaces of the stores that were in the same place at home, until they were deleted or moved."""
        place = self.path.name.rpartition("-")[0]
        return [Workspace(path.name) for path in self.path.parent.glob(f"{place}-*") if path != self.path]

    def make(self) -> None:
        """Make the folder, where no other user of the host can look."""
        private_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.mkdir(parents=True, exist_ok=True)
