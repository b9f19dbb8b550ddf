"""Synthetic AP pelvis radiographs with 68 landmarks.

One side is described, in mm: x from the midline outward, y down from the centre of the femoral head.
"""

from functools import partial

import numpy as np

from modelgraph.arrays import Array
from modelgraph.demo.film import Film, Size, View
from modelgraph.demo.geometry import Move, arc, points, positioning, symmetric, turned, warp
from modelgraph.demo.vertebra import draw_vertebra

SIZE = (1700, 1200)
NOISE = 0.014
_FIELD = (442, 312)
_HIP = np.array([88.0, 0.0])

# From the back of the iliac crest, over the wing, down to the ischium, up the symphysis and round the pelvic brim.
_HIP_BONE = points(
    "35,-90 42,-111 60,-130 85,-139 112,-132 133,-115 143,-94 141,-77 130,-63 120,-51 114,-38 111,-23 101,-8 92,12 "
    "83,27 78,40 74,55 64,68 49,70 35,62 21,54 10,47 3.5,42 2.5,29 4,17 14,13 30,10 46,1 58,-13 64,-31 62,-49 "
    "54,-61 44,-67 37,-76"
)
# As it is traced: along the socket, since the rim lies behind the femoral head.
_HIP_OUTLINE = np.vstack([_HIP_BONE[:12], arc(_HIP, 27, range(292, 100, -30)), _HIP_BONE[14:]])
_FORAMEN = points("21,33 29,24 43,19 55,21 60,32 55,45 45,53 32,48 24,41")
_OUTER_MARKS, _BRIM_MARKS = [1, 3, 5, 7, 9, 11, 14, 17, 19, 22], [32, 31, 30, 29, 28, 27, 26, 24]
_FOSSA = points("72,-110 92,-124 118,-112 127,-90 110,-66 90,-58 74,-78")
_SCIATIC_BUTTRESS = points("46,-72 58,-92 68,-70 84,-48 106,-36 104,-28 82,-31 66,-14 67,-42")
_ISCHIUM = points("62,-8 76,0 80,22 73,46 64,63 51,64 61,44 64,22")
_ISCHIAL_SPINE = points("64,-26 56,-14 49,-6 57,0 64,10 68,-8")
_SOCKET = np.vstack([arc(_HIP, 27, range(110, 330, 30)), points("105,-17 97,-4 88,14")])
_FRONT_WALL = points("109,-24 92,-13 78,3 64,16 56,6 66,-18 86,-31")
_LINES = [  # control points, density, width
    (points("44,-68 55,-61 63,-49 65,-31 59,-13 47,2 30,11 14,14"), 0.13, 3),  # iliopectineal
    (points("65,-38 62,-16 60,4 61,20 61,36"), 0.10, 2),  # ilioischial
    (points("64,-10 65,4 65,14 61,18 58,13 58,2"), 0.12, 2),  # teardrop
    (arc(_HIP, 29, range(195, 330, 16)), 0.26, 3.6),  # roof of the acetabulum
    (points("50,-114 56,-98 55,-82 48,-66"), -0.15, 2.6),  # sacroiliac joint
    (points("54,-114 60,-98 59,-82 52,-66"), 0.07, 3),
    (points("46,-112 62,-127 85,-135 111,-128 130,-113 139,-94 138,-78"), 0.07, 7),  # crest
]
_SACRUM = symmetric(points("0,-108 23,-109 40,-113 53,-104 55,-85 48,-66 39,-52 32,-36 22,-22 10,-14 0,-12"))
_TRUNK = symmetric(points("0,-260 150,-255 158,-170 176,-100 192,-30 203,40 200,130 185,260 40,260 20,150 10,100 0,92"))
_BELLY = symmetric(points("0,-260 105,-250 118,-140 112,-70 75,-5 35,50 0,66"))

# From the top of the neck, over the greater trochanter, down the shaft, and up past the lesser trochanter.
_FEMUR = points(
    "113,-4 120,2 126,1 131,-6 141,-3 150,10 153,26 147,42 141,62 137,90 133,130 127,220 98,220 103,130 105,98 "
    "103,84 99,75 96,66 100,58 103,51 102,41 95,30"
)
_HEAD_ANGLES = np.linspace(100, 330, 8)
_FEMUR_MARKS, _LESSER_TROCHANTER = [1, 3, 6, 9, 14, 17, 19, 21], slice(16, 19)
_SHAFT = slice(10, 14)  # which runs off the film
_GREATER_TROCHANTER = points("131,-5 141,-2 149,10 151,26 142,36 131,28 127,12")
_CORTICES = [
    points("92,26 101,36 106,52 107,75 108,100 107,130 102,220 100,260"),
    points("147,38 139,62 134,90 129,130 123,220 121,260"),
]


def _sideways(side: int, *moves: Move) -> Move:
    def move(shape: Array) -> Array:
        for step in moves:
            shape = step(shape)
        return shape * (side, 1)

    return move


def _hip_bone(film: Film, place: Move, density: float) -> tuple[Array, Array]:
    """Gives the landmarks on the pelvic brim and round the outside, each from the top down."""
    film.bone(place(_HIP_BONE), 0.2 * density, 0.16 * density, holes=(place(_FORAMEN),))
    film.bone(place(_FRONT_WALL), 0.04 * density, 0.03 * density)
    film.bone(place(_ISCHIAL_SPINE), 0.05 * density, 0.02 * density)
    film.shade(place(_FOSSA), -0.11 * density, 9)
    film.shade(place(_SCIATIC_BUTTRESS), 0.17 * density, 5)
    film.shade(place(_ISCHIUM), 0.1 * density, 3)
    film.shade(place(_SOCKET), -0.11 * density, 1)
    for controls, strength, width in _LINES:
        film.line(place(controls), strength * density, width)
    return place(_HIP_BONE[_BRIM_MARKS]), place(_HIP_BONE[_OUTER_MARKS])


def _into_socket(build: Move) -> Move:
    """The shift and scale that seat a femoral head in this patient's socket."""
    socket = build(arc(_HIP, 29))
    centre = socket.mean(0)
    scale = np.linalg.norm(socket - centre, axis=1).mean() / 29
    return lambda shape: (shape - _HIP) * scale + centre


def _femur(film: Film, onto_socket: Move, density: float) -> tuple[Array, Array]:
    """Gives 8 landmarks on the neck and trochanters and 8 round the head, and its outline from shaft to shaft."""
    random = film.random
    abduction, neck, own = random.normal(0, 4), random.normal(0, (2.5, 3)), warp(random, 1.2, 25)

    def place(shape: Array) -> Array:
        # The neck varies and the leg swings, while the head stays round and in its socket.
        away = ((np.linalg.norm(shape - _HIP, axis=1, keepdims=True) - 24) / 25).clip(0, 1)
        return onto_socket(turned(shape + away * (own(shape) - shape + neck), abduction, _HIP))

    head = arc(_HIP, random.normal(23.6, 0.4), _HEAD_ANGLES)
    femur = _FEMUR.copy()
    femur[_LESSER_TROCHANTER, 0] += random.normal(0, 2) * np.array([0.6, 1, 0.6])  # it shows as the leg turns out
    film.bone(place(np.vstack([head, femur])), 0.23 * density, 0.14 * density)
    film.shade(place(arc(_HIP, 18)), 0.09 * density, 3)
    film.shade(place(arc((100, 12), 14)), 0.05 * density, 5)
    film.shade(place(_GREATER_TROCHANTER), -0.05 * density, 4)
    film.shade(place(arc((113, 22), (8, 10))), -0.04 * density, 4)  # Ward's triangle
    film.line(place(points("86,-20 92,0 98,22 104,42")), 0.05 * density, 12)  # the trabeculae that bear the weight
    film.line(place(points("130,-4 127,14 121,36 108,58")), 0.06 * density, 3)  # intertrochanteric crest
    for cortex in _CORTICES:
        film.line(place(cortex), 0.22 * density, 7)
    outline = np.vstack([femur[_SHAFT.stop :], head, femur[: _SHAFT.start]])
    return place(np.vstack([femur[_FEMUR_MARKS], head])), place(outline)


def _spine(film: Film, build: Move, density: float) -> None:
    def both(shape: Array) -> Array:
        sides = np.where(shape[:, :1] < 0, (-1, 1), 1)
        return build(shape * sides) * sides

    film.bone(both(_SACRUM), 0.11 * density, 0.05 * density)
    film.shade(both(arc((0, -92), (24, 22))), 0.1 * density, 5)
    film.line(both(points("0,-100 1,-80 0,-60 0,-40")), 0.06 * density, 5)
    for row in range(4):
        for side in (-1, 1):
            centre, radii = (side * (22 - 2.6 * row), -86 + 17 * row), (6.5 - row, 4.5 - 0.5 * row)
            film.shade(both(arc(centre, radii)), -0.07 * density, 1.2)
            film.line(both(arc(centre, np.add(radii, (5, 1.5)), range(200, 350, 28))), 0.08 * density, 2)
    for row in range(3):
        film.bone(both(arc((0, -7 + 7.5 * row), (7 - 1.8 * row, 3.3))), 0.05 * density, 0.04 * density)
    lean = film.random.normal(0, 3)
    for row in range(3):
        level = partial(_vertebra_at, both(points("0,-108"))[0], -18 - 35 * row, lean)
        draw_vertebra(film, level, 0.14 * density)


def _vertebra_at(sacrum: Array, height: float, lean: float, shape: Array) -> Array:
    return sacrum + turned(shape * (25, 13.5) + (0, height), lean)


def _soft_tissue(film: Film) -> None:
    random = film.random
    girth = random.uniform(0.95, 1.1), 1
    film.flesh(_TRUNK * girth, random.uniform(0.26, 0.32), 20)
    film.shade(_BELLY * girth, random.uniform(0.1, 0.17), 20)
    film.shade(arc((0, -12), random.uniform(0.7, 1.1) * np.array([46, 28])), 0.04, 4)  # bladder
    for centre in points("-88,-112 84,-108 0,-36 30,-70"):  # bowel gas, which hides the bone behind it
        for bubble in centre + random.normal(0, 10, 2) + random.normal(0, 6, (random.integers(1, 6), 2)).cumsum(0):
            outline = warp(random, 2, 7)(arc(bubble, random.uniform(4, 12, 2)))
            film.shade(outline, -random.uniform(0.03, 0.08), 1.5)


def phantom(random: np.random.Generator, size: Size = SIZE) -> dict[str, View]:
    """Landmarks: right femur 0..7 and head 8..15, left femur 16..23 and head 24..31, brim 32..47, outside 48..67."""
    film, landmarks, _ = drawn(random, size)
    return {"xray": film.expose(landmarks, NOISE)}


def drawn(random: np.random.Generator, size: Size) -> tuple[Film, Array, Array]:
    """The film, the 68 landmarks, and the points of each side's hip bone, foramen and femur."""
    lying, asymmetry = positioning(random, 12, 5, 0.07), warp(random, 1.5, 70)
    film = Film(size, _FIELD, lambda shape: lying(asymmetry(shape) + np.array([0, 15])), random)
    stretch, own, inlet = 1 + random.normal(0, 0.025, 2), warp(random, 2.5, 55), random.normal(0, 3)

    def build(shape: Array) -> Array:
        """What both sides share. It leaves the midline where it is."""
        moved = own(shape) - shape + (inlet * np.exp(-np.square((shape - (55, -25)) / 50).sum(1)))[:, None] * (1, 0)
        moved[:, 0] *= np.tanh(shape[:, 0] / 30)
        return (shape + moved) * stretch

    density = random.uniform(0.85, 1.15)
    _soft_tissue(film)
    _spine(film, build, density)
    hips, brims, outsides, outlines = [], [], [], []
    for side in (-1, 1):  # the patient's right is on the left of the image
        place = _sideways(side, build)
        brim, outside = _hip_bone(film, place, density)
        hip, femur = _femur(film, _sideways(side, _into_socket(build)), density)
        outlines += [place(_HIP_OUTLINE), place(_FORAMEN), femur]
        hips.append(hip)
        brims.append(brim[::-side])
        outsides.append(outside[::-side])
    return film, np.vstack([*hips, *brims, *outsides]), np.vstack(outlines)
