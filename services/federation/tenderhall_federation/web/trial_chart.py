"""The places of the points and their numbers in a trial's chart of success against cost."""

from dataclasses import dataclass
from itertools import product
from math import hypot

from tenderhall_base.wire.agents.trials import Standing

# These are in pixels. The chart's width follows the window's.
HEIGHT, NARROWEST, WIDEST = 200, 220, 1_200
NUMBER_SIZE, _DOT_SIZE = 22, 10
# No number lies level with its point or straight above it, since the point's own lines are there.
_STEPS = [sign * (16 + NUMBER_SIZE * n) for n in range(8) for sign in (1, -1)]
_OFFSETS = sorted(product(_STEPS, _STEPS), key=lambda offset: (hypot(*offset), offset[1]))


@dataclass(frozen=True)
class Spot:
    """A place that is some pixels away from a share of the chart's width and height, from its top left."""

    x: float
    y: float
    right: int = 0
    down: int = 0

    def is_clear_of(self, other: "Spot", gap: float) -> bool:
        """It must be so at every width."""
        across = [(self.x - other.x) * width + self.right - other.right for width in (NARROWEST, WIDEST)]
        upright = (self.y - other.y) * HEIGHT + self.down - other.down
        return abs(upright) >= gap or min(across) >= gap or max(across) <= -gap

    @property
    def is_inside(self) -> bool:
        return 0 <= self.x * NARROWEST + self.right <= NARROWEST and -16 <= self.y * HEIGHT + self.down <= HEIGHT


@dataclass(frozen=True)
class Chart:
    top_usd: float
    points: list[tuple[Standing, Spot]]  # A spot's shares place the point, and its pixels place the number.


def of(standings: list[Standing]) -> Chart:
    """A point never moves, but its number steps aside. If no run has a cost, the points stand side by side."""
    judged = [each for each in standings if each.tries]
    top = max((each.most_usd or 0 for each in judged), default=0)
    dots = [
        Spot((each.cost_per_run or 0) / top if top else (n + 0.5) / len(judged), 1 - each.share)
        for n, each in enumerate(judged)
    ]
    numbers: list[Spot] = []
    for dot in dots:
        nearby = [spot for offset in _OFFSETS if (spot := Spot(dot.x, dot.y, *offset)).is_inside]
        numbers.append(next((spot for spot in nearby if _is_free(spot, dots, numbers)), nearby[0]))
    return Chart(top, list(zip(judged, numbers, strict=True)))


def _is_free(spot: Spot, dots: list[Spot], numbers: list[Spot]) -> bool:
    hides_no_dot = all(spot.is_clear_of(dot, (NUMBER_SIZE + _DOT_SIZE) / 2) for dot in dots)
    return hides_no_dot and all(spot.is_clear_of(number, NUMBER_SIZE) for number in numbers)
