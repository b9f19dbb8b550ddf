"""All that training adds to a graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.solve.parts import Parts
from modelgraph.solve.weights import TunedWeight
from modelgraph.uncertainty.calibration import Calibration
from modelgraph.uncertainty.registration import RegistrationCalibration


@stored("trained_state")
@dataclass(frozen=True, eq=False)
class TrainedState:
    parts: Parts
    weights: Sequence[TunedWeight]
    calibrations: dict[str, Calibration]
    groups: dict[str, tuple[str, Array]]
    """Each group's source and indices, so that the model needs no file."""
    states: Array
    """The training cases' parameters in model space, a row each; NaN where a source was absent."""
    placements: dict[str, Array]
    """Each frame's pose in the world, a row for each training case."""
    case_names: Sequence[str] | None
    """Of those rows. None if they are synthetic, with only the training cases' mean and covariance."""
    registration: RegistrationCalibration = field(default_factory=RegistrationCalibration)
