"""This module names the choices of --format."""

from sweeper.model import TextEnum


class Format(TextEnum):
    """A format says how a command prints its answer. Each command accepts only some of them."""

    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"
    JUNIT = "junit"
    HEADER = "header"
    TRITON = "triton"
    ENV = "env"

    @property
    def is_for_people(self) -> bool:
        """Return whether sentences may stand beside the answer. If not, a program reads stdout."""
        return self in (Format.TABLE, Format.MARKDOWN)
