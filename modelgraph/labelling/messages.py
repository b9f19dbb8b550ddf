"""What the page sends to the server."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt, StringConstraints

from modelgraph.errors import InputError

Coordinate = Annotated[float, Field(gt=-1e9, lt=1e9)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]


class Conflict(InputError):
    """What is on disk is no longer what the page was shown."""


class Refit(BaseModel):
    pins: list[tuple[NonNegativeInt, NonNegativeInt, list[Coordinate] | None]]
    """The source's place, the landmark and its point. An absent landmark has none."""


class Decision(Refit):
    verdict: Literal["accepted", "rejected"]
    points: list[list[list[Coordinate | None]] | None]
    """Each source's landmarks as the page shows them."""
    revision: str
    """Of the case, when the page opened it."""


class Point(BaseModel):
    name: Name
    at: list[Coordinate]


class Structure(BaseModel):
    name: Name
    outline: Literal["none", "open", "closed"]
    points: Annotated[list[Point], Field(min_length=1)]


class Design(BaseModel):
    """The first image's points, from which a graph is written."""

    structures: Annotated[list[Structure], Field(min_length=1)]
