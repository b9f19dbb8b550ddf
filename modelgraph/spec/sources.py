"""Where a graph's data is, and the conventions of its files."""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from modelgraph.spec.values import Index, Pattern, Positive, Regex, Settings, Text, as_list, expecting


class Source(Settings):
    """One modality or view."""

    images: Pattern | None = None
    """Pattern with `{case}`. Absent for a source of shapes alone."""
    landmarks: Annotated[tuple[str, ...], BeforeValidator(as_list, json_schema_input_type=str | list[str])] = ()
    """Pattern with `{case}`, a list of patterns whose points are joined, or one table that holds every case."""
    masks: Pattern | None = None
    """Label images with `{case}`, in place of landmarks."""
    names: Annotated[tuple[Text, ...] | dict[str, Index], expecting("a list of names, or {name: index}")] = ()
    """Landmark names: a list in file order, or `{name: index}` for a few."""
    units: Literal["px", "mm"] | None = None
    """Of the landmark files. Default: the format's own, else `px`."""
    mirror: Regex | None = None
    """A regular expression. Cases whose names match are flipped left to right on the way in and out."""
    spacing: (
        Annotated[
            Positive
            | Annotated[tuple[Positive, ...], Field(min_length=2, max_length=3)]
            | Annotated[str, Field(pattern=r"^[^\d\s.,+-]")],
            expecting("a number above 0, one for each axis, or a column of the covariates"),
        ]
        | None
    ) = None
    """Millimetres per pixel, one number or one per axis, where the image has no medical header that gives it.
    Or the column of `covariates` that has each case's own, which beats a header."""
    origin: Literal[0, 1] = 0
    """The coordinate of the first pixel's centre in the landmark files."""
    frame: Text | None = None
    """Sources with the same frame share one coordinate system, exactly or roughly."""

    @property
    def nominal_spacing(self) -> float | tuple[float, ...] | None:
        """The spacing that all cases share, if the graph gives one."""
        return None if isinstance(self.spacing, str) else self.spacing

    @cached_property
    def indices(self) -> dict[str, int]:
        """Each named landmark's index."""
        return dict(self.names) if isinstance(self.names, dict) else {name: i for i, name in enumerate(self.names)}
