"""One bird: a random pose and plumage, and the marks that it is asked to wear.

Shapes are given for a bird that faces right, with its body about the origin and about 1.5 long.
"""

from collections.abc import Collection

import numpy as np

from fieldmarks.demo.canvas import SIZE, Canvas, Colour, colour, mix
from fieldmarks.demo.shapes import CIRCLE, FEATHER, Points, along, spline, stroke, turn
from fieldmarks.demo.species import BEAK, CAP, EYE, LEGS, MASK, SPOTS, TAIL_TIP, THROAT, WING_BAR

BODY = "body"
WING = "wing"

_INK = colour("#23222e")
_WHITE = colour("#fffaf0")
_MARK_COLOURS = {
    CAP: colour("#d63b35"),
    MASK: colour("#1d1c28"),
    THROAT: colour("#2f78d0"),
    WING_BAR: colour("#ffcb2b"),
    SPOTS: colour("#5c3222"),
    TAIL_TIP: colour("#0aaf9f"),
}
_PLUMAGES = [  # back, belly
    (colour(back), colour(belly))
    for back, belly in [
        ("#a67c58", "#fbecd2"),
        ("#7f8c9c", "#f6f1e8"),
        ("#8e9160", "#f7f0d0"),
        ("#b58662", "#fde8d4"),
        ("#968384", "#f9ebe2"),
    ]
]
_SPOT_CENTRES = (
    *(0.72 - 0.01j, 0.54 - 0.02j, 0.36 + 0.04j),
    *(0.64 + 0.16j, 0.46 + 0.18j, 0.27 + 0.22j),
    *(0.52 + 0.35j, 0.34 + 0.38j, 0.15 + 0.39j),
    *(0.2 + 0.54j, 0.0 + 0.52j),
)
_MARGIN = 9  # pixels between the bird and the frame


class Bird:
    """Pose and plumage come from `rng` alone, so the same seed gives the same bird with any marks."""

    def __init__(self, rng: np.random.Generator) -> None:
        back, belly = _PLUMAGES[rng.integers(len(_PLUMAGES))]
        self._back = back * rng.uniform(0.92, 1.1) + rng.normal(0, 4, 3)
        self._belly = belly + rng.normal(0, 2, 3)
        self._flight = mix(self._back, _INK, rng.uniform(0.36, 0.5))
        self._horn = mix(colour("#d99a55"), colour("#5d4c4c"), rng.random())
        self._mark_colours = {mark: rgb + rng.normal(0, 5, 3) for mark, rgb in _MARK_COLOURS.items()}

        self._tilt = turn(rng.uniform(-14, 22))
        self._head_centre = complex(0.47 + rng.uniform(-0.04, 0.04), -0.52 + rng.uniform(-0.05, 0.03))
        self._head_axis = rng.uniform(0.35, 0.38) * turn(rng.uniform(-20, 12))
        self._tail_axis = rng.uniform(0.8, 0.95) * turn(rng.uniform(148, 192))
        self._plumpness = rng.uniform(-0.03, 0.06)
        self._wing_raised = rng.random() < 0.25
        self._wing_angle = rng.uniform(-5, 5)
        self._beak_length = rng.uniform(0.55, 0.8)
        self._gape = 0.2 if rng.random() < 0.25 else 0.0
        self._faces_left = rng.random() < 0.5
        self._sole = (0.02 + 0.55j) * self._tilt + 0.1 + 0.36j

        tips = [tip for _, tip in self._wing_feathers()]
        extremes = [*self._outline(), *tips, self._head(1.9), self._tail(1 + 0.25j), self._tail(1 - 0.25j)]
        reach = np.append(np.array(extremes) * self._tilt, self._sole + 0.2j)
        corner = complex(reach.real.min(), reach.imag.min())
        extent = complex(np.ptp(reach.real), np.ptp(reach.imag))
        room = SIZE - 2 * _MARGIN
        self._scale = rng.uniform(0.85, 1.0) * room / max(extent.real, extent.imag)
        slack = complex(room, room) - extent * self._scale
        shift = complex(slack.real * rng.random(), slack.imag * rng.uniform(0.1, 0.7))
        self._origin = complex(_MARGIN, _MARGIN) + shift - corner * self._scale

    @property
    def foothold(self) -> complex:
        """The pixel between the feet, through which the perch must pass."""
        return complex(self._to_pixels(np.array([self._sole + 0.05j]))[0])

    def paint(self, canvas: Canvas, marks: Collection[str]) -> None:
        """Paint the bird, from its farthest part to its nearest."""
        self._paint_legs(canvas)
        self._paint_tail(canvas, marks)
        self._paint_body(canvas, marks)
        self._paint_face(canvas, marks)
        self._paint_wing(canvas, marks)

    def _to_pixels(self, upright: Points) -> Points:
        pixels = self._origin + upright * self._scale
        return SIZE - pixels.conj() if self._faces_left else pixels

    def _fill(
        self, canvas: Canvas, shape: Points, rgb: Colour, region: str, *, within: Points | None = None
    ) -> None:
        clip = None if within is None else self._to_pixels(within * self._tilt)
        canvas.fill(self._to_pixels(shape * self._tilt), rgb, region, within=clip)

    def _head(self, point: complex) -> complex:
        """From the head's frame, where it is the unit circle and the beak points along x."""
        return self._head_centre + point * self._head_axis

    def _on_head(self, *points: complex) -> Points:
        return spline(*map(self._head, points))

    def _tail(self, point: complex) -> complex:
        return -0.55 + 0.33j + point * self._tail_axis

    def _outline(self) -> Points:
        head = (0.93 + 0.5j, 1.0 - 0.1j, 0.7 - 0.72j, -1.0j, -0.72 - 0.72j, -1.12 - 0.02j)
        back = (-0.2 - 0.2j, -0.5 + 0.08j, self._tail(0.24 + 0.08j), self._tail(0.24 - 0.08j))
        belly = np.array([-0.5 + 0.56j, -0.15 + 0.66j, 0.3 + 0.59j, 0.66 + 0.3j, 0.81 - 0.08j])
        return spline(*map(self._head, head), *back, *belly * (1 + self._plumpness))

    def _wing_feathers(self) -> list[tuple[complex, complex]]:
        """Root and tip of each flight feather, the lowest in the pile first."""
        steps = np.linspace(0, 1, 7)
        if self._wing_raised:
            roots = 0.14 - 0.03j + steps * (-0.16 + 0.12j)
            angles, lengths = 250 - 72 * steps, 1.12 - 0.42 * steps
        else:
            roots = 0.24 - 0.03j + steps * (-0.07 - 0.16j)
            angles, lengths = 146 + 12 * steps, 0.82 + 0.36 * np.sin(np.pi * steps**0.8) - 0.04 * steps
        tips = roots + lengths * np.exp(1j * np.radians(angles + self._wing_angle))
        return list(zip(roots, tips, strict=True))

    def _paint_legs(self, canvas: Canvas) -> None:
        for side, shade in ((0.13, 0.5), (-0.11, 0.35)):
            hip, foot = (0.02 + 0.5j) * self._tilt + side, self._sole + side
            shapes = [stroke((hip, hip - 0.08 + 0.16j, foot), widths=(0.06, 0.036))]
            for spread in (-0.08, 0.03, 0.11):
                toe = (foot - 0.015j, foot + spread, foot + spread + 0.09j)
                shapes.append(stroke(toe, widths=(0.04, 0.02)))
            for shape in shapes:
                canvas.fill(self._to_pixels(shape), mix(self._horn, _INK, shade), LEGS)

    def _paint_tail(self, canvas: Canvas, marks: Collection[str]) -> None:
        end = spline(*map(self._tail, (0.66 - 0.4j, 0.6, 0.66 + 0.4j, 1.2 + 0.4j, 1.2 - 0.4j)))
        for tip, light in ((0.96 - 0.17j, 0.0), (0.96 + 0.17j, 0.0), (1 - 0.06j, 0.06), (1 + 0.06j, 0.13)):
            feather = along(FEATHER, self._tail(-0.1), self._tail(tip), width=0.19)
            self._fill(canvas, feather, mix(self._flight, _WHITE, light), BODY)
            if TAIL_TIP in marks:
                tint = mix(self._mark_colours[TAIL_TIP], _WHITE, light)
                self._fill(canvas, end, tint, TAIL_TIP, within=feather)

    def _paint_body(self, canvas: Canvas, marks: Collection[str]) -> None:
        outline = self._outline()
        self._fill(canvas, outline, self._back, BODY)
        face = map(self._head, (1.4 + 0.1j, 0.85 - 0.05j, 0.35 - 0.42j, -0.3 - 0.25j, -0.42 + 0.4j))
        flank = (0.24 - 0.04j, -0.1 + 0.22j, -0.6 + 0.42j, -0.9 + 0.6j, 0.9j, 1 + 0.6j)
        self._fill(canvas, spline(*face, *flank), self._belly, BODY, within=outline)
        if SPOTS in marks:
            for centre in _SPOT_CENTRES:
                fall = 0.085 * turn(100 + 70 * centre.imag)
                spot = along(FEATHER, centre - fall, centre + fall, width=0.115)
                self._fill(canvas, spot, self._mark_colours[SPOTS], SPOTS, within=outline)

    def _paint_face(self, canvas: Canvas, marks: Collection[str]) -> None:
        outline = self._outline()
        patches = {
            THROAT: (1.3 + 0.1j, 0.75 + 0.2j, 0.1 + 0.5j, -0.02 + 1.1j, 0.45 + 1.62j, 1.4 + 1.6j),
            CAP: (1.2 - 0.3j, 0.8 - 0.34j, 0.25 - 0.45j, -0.45 - 0.3j, -1.2 + 0.02j, -1 - 1.1j, 0.7 - 1.3j),
            MASK: (
                1.15 - 0.3j,
                0.4 - 0.5j,
                -0.35 - 0.36j,
                -0.9 + 0.22j,
                -0.2 + 0.36j,
                0.5 + 0.2j,
                1.15 + 0.12j,
            ),
        }
        for mark, points in patches.items():
            if mark in marks:
                self._fill(canvas, self._on_head(*points), self._mark_colours[mark], mark, within=outline)

        tip, gape, hinge = 1 + self._beak_length + 0.08j, 1j * self._gape, 0.78 + 0.06j
        cleft = (hinge, hinge, 1.05 + 0.07j)
        lower = self._on_head(*cleft, *[tip - 0.06 + gape] * 2, 1.2 + 0.27j + gape / 3, 0.92 + 0.28j)
        upper = self._on_head(*cleft, *[tip - gape] * 2, 1.28 - 0.15j - gape / 3, 0.96 - 0.22j)
        self._fill(canvas, lower, mix(self._horn, _INK, 0.25), BEAK)
        self._fill(canvas, upper, self._horn, BEAK)
        eye = 0.33 - 0.13j
        for centre, radius, rgb in (
            (eye, 0.2, _WHITE),
            (eye, 0.16, _INK),
            (eye + 0.05 - 0.06j, 0.05, _WHITE),
        ):
            self._fill(canvas, self._head(centre) + CIRCLE * radius * abs(self._head_axis), rgb, EYE)

    def _paint_wing(self, canvas: Canvas, marks: Collection[str]) -> None:
        feathers = self._wing_feathers()
        coverts = mix(self._back, self._flight, 0.55)
        bar = (self._mark_colours[WING_BAR], WING_BAR) if WING_BAR in marks else (coverts, WING)
        for row, (rgb, region) in enumerate([(self._flight, WING), bar, (self._back * 0.88, WING)]):
            edge = mix(rgb, _WHITE, 0.3) if row == 0 else rgb * 0.88
            for root, tip in feathers:
                length = abs(tip - root)
                end = root + (tip - root) * (1, 0.3 + 0.39 / length, 0.15 + 0.23 / length)[row]
                self._fill(canvas, along(FEATHER, root, end, width=0.2), edge, region)
                self._fill(canvas, along(FEATHER, root, 0.012 * root + 0.988 * end, width=0.17), rgb, region)
        (first_root, first_tip), (last_root, last_tip) = feathers[0], feathers[-1]
        root, heading = (first_root + last_root) / 2, (first_tip + last_tip - first_root - last_root)
        heading /= abs(heading)
        shoulder = along(FEATHER, root + 0.3 * heading, root - 0.1 * heading, width=0.34)
        self._fill(canvas, shoulder, self._back * 0.88, WING)
