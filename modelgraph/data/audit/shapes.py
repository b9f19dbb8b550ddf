"""Each case's shape against the usual one, which medians find however many of the cases are wrong."""

from collections.abc import Iterator, Mapping

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.audit.findings import Finding, landmarks
from modelgraph.data.wording import listing
from modelgraph.io.image import Image

MOST_POINTS, MOST_CASES = 400, 50  # more are thinned: always, and for finding the usual shape
OUTLYING_SHAPE, OUTLYING_POINT = 4.0, 10.0  # times the usual deviation
LARGE_DEVIATION, UNRELATED_DEVIATION = (
    0.4,
    0.8,
)  # deviations, as shares of the shape's size, that few anatomies have, and none


def odd_shapes(shapes: Mapping[str, Array], images: Mapping[str, Image]) -> Iterator[Finding]:
    first: dict[bytes, str] = {}
    for case, points in shapes.items():
        if points.size > 6 and (original := first.setdefault(points[:MOST_POINTS].tobytes(), case)) != case:
            yield Finding(case, f'its landmarks are a duplicate of those of case "{original}".')
    count = max(map(len, shapes.values()), default=0)
    indices = np.arange(0, count, max(1, -(-count // MOST_POINTS)))
    usable = {}
    for case, points in shapes.items():
        if len(seen := points[indices][~np.isnan(points[indices, 0])]) >= 3:
            if np.ptp(seen, axis=0).any():
                usable[case] = points[indices]
            else:
                yield Finding(case, "all its landmarks are at one place.", True)
    if len(usable) >= 3:
        yield from _Population(np.array(list(usable.values())), indices).findings(list(usable), images)


def _median(values: Array) -> Array:
    """Along the first axis, without NaN."""
    counts = (~np.isnan(values)).sum(0, keepdims=True)
    return np.take_along_axis(np.sort(values, 0), counts // 2, 0)[0]


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...d,...d", vectors, vectors))


def _rms(values: Array) -> Array:
    """Along the last axis, without NaN."""
    return np.sqrt(np.nansum(values**2, -1) / np.maximum((~np.isnan(values)).sum(-1), 1))


def _aligned(shapes: Array, mean: Array, weights: Array | float = 1.0) -> tuple[Array, Array, Array]:
    """Onto `mean`, for each handedness: the points (2, cases, n, d), the turns (2, cases, d, d); and the sizes."""
    weights = (weights * ~np.isnan(shapes + mean)[..., 0])[..., None]
    weights = weights / np.maximum(weights.sum(1, keepdims=True), 1e-30)
    filled, target = (np.where(np.isnan(points), 0, points) for points in (shapes, mean))
    own, centre = weights.mT @ filled, weights.mT @ target
    centred, target = filled - own, target - centre
    spreads = [np.sqrt((weights.mT @ points**2).sum((1, 2))) + 1e-30 for points in (centred, target)]
    sizes = spreads[0] / spreads[1]
    u, _, vt = np.linalg.svd((weights * centred).mT @ target)
    u = np.array([u, u])
    u[..., -1] *= (np.array([[1], [-1]]) * np.linalg.det(u @ vt))[..., None]
    return (shapes - own) / sizes[:, None, None] @ (u @ vt) + centre, u @ vt, sizes


def _usual_shape(shapes: Array) -> Array:
    """Of size 1, and with the handedness of most cases."""
    mean = shapes[np.isnan(shapes).sum((1, 2)).argmin()]
    for _ in range(3):
        both = _aligned(shapes, mean)[0]
        hands = _rms(_lengths(both - mean)).argmin(0)
        mean = _median(both[hands, np.arange(len(shapes))])
        mean[:, 0] *= -1 if hands.mean() > 0.5 else 1
        mean = mean - np.nanmean(mean, 0)
        mean = mean / (_rms(_lengths(mean)) + 1e-30)
    return mean


class _Population:
    def __init__(self, shapes: Array, indices: Array) -> None:
        mean = _usual_shape(shapes[:: -(-len(shapes) // MOST_CASES)])
        known = ~np.isnan(mean[:, 0])
        self.shapes, self.indices, self.mean = shapes[:, known], indices[known], mean[known]
        both, self.turns, self.sizes = _aligned(self.shapes, self.mean)
        distances = _lengths(both - self.mean)
        self.deviations = _rms(distances)
        """As the case is, and mirrored."""
        self.usual = max(float(_median(self.deviations.min(0))), 0.01)
        apart = _lengths(self.mean[:, None] - self.mean)
        self.neighbours = np.argsort(apart, 1)[:, 1:4]
        self.points = self._steadied(self.shapes)
        self.has_hand = self._has_hand()
        steps = self._steps(self.points)
        self.usual_steps = np.fmax(_median(steps), max(float(_median(steps.ravel())), 0.005))
        self.oddness = steps / self.usual_steps

    def _has_hand(self) -> bool:
        """Whether no shape comes near to flat. A curve that bends either way does, and is its own reflection."""
        extents = np.sort(np.linalg.svd(np.nan_to_num(self.points), compute_uv=False)[:, -1])
        thin, usual = extents[[len(extents) // 10, len(extents) // 2]] / np.sqrt(len(self.mean))
        least = 1.5 * self.usual if len(extents) >= 10 else max(1.5 * self.usual, 0.15)
        return len(self.mean) > 4 and bool(thin > 0.6 * usual and usual > least)

    def _steadied(self, shapes: Array) -> Array:
        """Aligned with little weight on points that are far out, so that these do not drag the rest."""
        points = _aligned(shapes, self.mean)[0][0]
        for _ in range(2):
            distances = _lengths(points - self.mean)
            weights = 1 / (1 + (distances / (2 * _median(distances.T)[:, None] + 1e-9)) ** 4)
            points = _aligned(shapes, self.mean, np.nan_to_num(weights))[0][0]
        return points

    def _steps(self, points: Array) -> Array:
        """How far each landmark has moved against its neighbours. Anatomy varies smoothly, and slips do not."""
        moves = points - self.mean
        near = np.sort(_lengths(moves[:, :, None] - moves[:, self.neighbours]), -1)
        return near[..., near.shape[-1] // 2]

    def findings(self, cases: list[str], images: Mapping[str, Image]) -> Iterator[Finding]:
        if self.usual > LARGE_DEVIATION and len(self.mean) >= 8:
            advice = "Every case needs the same points in the same order; for meshes, see `modelgraph correspond`."
            text = f"the cases have little shape in common, so they seem not to be in correspondence. {advice}"
            yield Finding(None, text, self.usual > UNRELATED_DEVIATION)
            return
        straight, mirrored = self.deviations
        reflected = (mirrored < OUTLYING_SHAPE * self.usual) & (straight > 2.5 * np.maximum(mirrored, self.usual))
        worst = np.nan_to_num(self.oddness).max(1)
        odd = (straight > OUTLYING_SHAPE * self.usual) | (worst > OUTLYING_POINT)
        upright = bool(images) and self.mean.shape[1] == 2
        turns = self.turns[reflected.astype(int), np.arange(len(cases))] @ _median(self.turns[0][~reflected]).T
        angles = np.degrees(np.abs(np.arctan2(turns[:, 0, 1], turns[:, 0, 0])))
        turned = upright & (angles > max(45, 8 * _median(angles[~reflected])))
        sizes = np.log(self.sizes / _median(self.sizes))
        resized = np.abs(sizes) > max(np.log(1.6), 10 * _median(np.abs(sizes)))
        crossed = np.array([self._crossed(row) for row in range(len(cases))])
        crossed |= (straight > OUTLYING_SHAPE * self.usual) | ((self.oddness > OUTLYING_POINT).sum(1) > 1)
        for row in np.flatnonzero(reflected | odd | crossed | turned | resized).tolist():
            if reflected[row] and (self.has_hand or turned[row]):
                yield Finding(cases[row], _reflection(turns[row] if upright else None), self.has_hand)
            elif crossed[row] and len(moved := self._reordered(row)):
                text = f"landmarks {listing(self.indices[moved])} are reordered: each lies where another should be."
                yield Finding(cases[row], text, len(cases) >= 5 and worst[row] > 1.5 * OUTLYING_POINT)
            elif odd[row]:
                yield self._odd(cases[row], row)
            elif turned[row]:
                yield Finding(cases[row], f"its landmarks are turned by {angles[row]:.0f}°. Are x and y swapped?")
            elif resized[row]:
                yield _resized(cases[row], float(np.exp(sizes[row])), images.get(cases[row]))

    def _odd(self, case: str, row: int) -> Finding:
        deviation, oddness = self.deviations[0, row], np.nan_to_num(self.oddness[row])
        if deviation > UNRELATED_DEVIATION and 2 * (oddness > OUTLYING_POINT / 2).sum() > len(oddness) >= 8:
            return Finding(case, "has no shape in common with the others: its points are not in their order.", True)
        if 0 < len(far := np.flatnonzero(oddness > OUTLYING_POINT)) < len(oddness) / 4:
            return Finding(case, f"is an outlier: {landmarks(self.indices[far].tolist())} far from the usual place.")
        return Finding(
            case, f"its shape is an outlier, {deviation / self.usual:.0f} times as far from the mean as usual."
        )

    def _crossed(self, row: int) -> bool:
        """Whether most of a case's odd points lie in one another's places: a quick test before the thorough one."""
        if len(odd := np.flatnonzero(self.oddness[row] > OUTLYING_POINT / 2)) < 2:
            return False
        apart = _lengths(self.points[row, odd, None] - self.mean[odd])
        return 2 * (apart.min(1) < 0.4 * apart.diagonal()).sum() > len(odd)

    def _reordered(self, row: int) -> Array:
        """The landmarks that change places, if another order makes the case an ordinary one."""
        from scipy.optimize import linear_sum_assignment

        seen = np.flatnonzero(~np.isnan(self.shapes[row, :, 0]))
        shape, before = self.shapes[row, seen], np.nanmax(self.oddness[row], initial=0)
        unturned = (shape - shape.mean(0)) / self.sizes[row] @ _median(self.turns[0]) + self.mean[seen].mean(0)
        for start in (self.points[row, seen], unturned):  # with many out of order, aligning by order misleads
            order = linear_sum_assignment(((self.mean[seen, None] - start) ** 2).sum(-1))[1]
            candidate = self.shapes[row].copy()
            candidate[seen] = shape[order]
            after = np.nanmax(self._steps(self._steadied(candidate[None]))[0] / self.usual_steps, initial=0)
            if after < min(before / 2, OUTLYING_POINT):
                moved = seen[order != np.arange(len(seen))]
                return marked if len(marked := moved[self.oddness[row, moved] > after]) > 1 else moved
        return seen[:0]


def _reflection(turn: Array | None) -> str:
    if turn is not None and abs(turn[0, 1]) > abs(turn[0, 0]):
        return "x and y are swapped in its landmarks."
    if turn is not None and turn[1, 1] < 0:
        return "its landmarks are mirrored top to bottom: y must count down from the top row."
    return "its landmarks are mirrored against the other cases'. If it is of the other side, match it with `mirror`."


def _resized(case: str, ratio: float, image: Image | None) -> Finding:
    if image is not None and abs(np.log(ratio / image.spacing.mean())) < 0.3:
        return Finding(case, f"its shape is {ratio:.2g} times the usual size, as if it were in mm and read as px.")
    return Finding(case, f"is an outlier, {ratio:.2g} times the usual size. Check its units and spacing.")
