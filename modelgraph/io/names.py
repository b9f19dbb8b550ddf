"""Names from a graph as names of files."""

from urllib.parse import quote


def file_name(name: str) -> str:
    """A name from a graph as one harmless part of a path. Different names stay different."""
    escaped = "".join(c if c.isalnum() else quote(c, safe=" =(),") for c in name)
    return "%2E" + escaped[1:] if escaped.startswith(".") else escaped
