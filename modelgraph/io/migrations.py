"""What older format versions stored, as today's classes take it."""

from typing import Any

OLDEST_VERSION = 2


def migrated(tag: str, fields: dict[str, Any], version: int) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name != "rooted"}
