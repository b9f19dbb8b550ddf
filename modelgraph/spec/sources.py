"""Where a graph's data is, and the conventions of its files."""

import re
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from modelgraph.spec.values import Index, Pattern, Positive, Regex, Settings, Text, as_list, expecting, fault

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]


def _each_once(axes: tuple[Axis, ...]) -> tuple[Axis, ...]:
    if sorted(axis[-1] for axis in axes) not in (["x", "y"], ["x", "y", "z"]):
        raise fault("needs x, y and perhaps z, each once, as in [y, x] or [x, -y].")
    return axes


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
    units: Literal["px", "mm", "fraction", "percent"] | None = None
    """Of the landmark files. The last two are of the image's width and height. Default: the format's own, else `px`."""
    axes: Annotated[tuple[Axis, ...], AfterValidator(_each_once)] | None = None
    """The order and direction of the landmark files' columns, as in `[y, x]`. `-y` counts up from the bottom row."""
    space: Literal["RAS", "LPS"] | None = None
    """Of meshes and 3D landmark files that do not say. It makes their units `mm`. Default: `RAS`."""
    missing: Annotated[
        tuple[Annotated[float, Field(strict=True)], ...],
        BeforeValidator(as_list, json_schema_input_type=float | list[float]),
    ] = ()
    """Values that mean "not placed" where all of a landmark's coordinates have one, as in `[9999]`."""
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
    view_of: Text | None = None
    """A 3D source, of which this 2D one is a projection, such as a calibrated radiograph."""
    camera: Pattern | None = None
    """With `view_of`: pattern with `{case}` of text files, each a 3×4 matrix from RAS mm to pixels."""

    @property
    def nominal_spacing(self) -> float | tuple[float, ...] | None:
        """The spacing that all cases share, if the graph gives one."""
        return None if isinstance(self.spacing, str) else self.spacing

    @property
    def accepted(self) -> str:
        """Where `label` and `review` write labels. They take the place of the same case's in `landmarks`."""
        return "accepted/" + re.sub(r"\W+", "_", self.landmarks[0].replace("{case}", "")).strip("_") + "/{case}.csv"

    @cached_property
    def indices(self) -> dict[str, int]:
        """Each named landmark's index."""
        return dict(self.names) if isinstance(self.names, dict) else {name: i for i, name in enumerate(self.names)}
