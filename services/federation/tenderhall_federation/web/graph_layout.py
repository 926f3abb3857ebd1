"""The positions of a graph's nodes and lines."""

import hashlib
import math
from dataclasses import dataclass
from itertools import chain, pairwise

Point = tuple[int, int]
Pair = tuple[str, str]

BOX_WIDTH, BOX_HEIGHT = 148, 42
_COLUMN, _ROW, _MARGIN = 162, 68, 20
_CELL, _CELLS_ACROSS = (136, 66), 5


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    places: dict[str, Point]
    paths: dict[Pair, str]


def anchor(key: str) -> str:
    """Returns a name for a node in a link, which stays the same while the graph grows."""
    return "node-" + hashlib.sha256(key.encode()).hexdigest()[:10]


def in_layers(keys: list[str], arrows: list[Pair]) -> Drawing:
    """Places causes above their effects."""
    import igraph  # slow to load

    if not keys:
        return Drawing(0, 0, {}, {})
    places: dict[str, Point] = {}
    routes: dict[Pair, list[Point]] = {}
    whole = igraph.Graph(len(keys), [(keys.index(cause), keys.index(effect)) for cause, effect in arrows], True)
    whole.vs["key"], column = keys, 0.0
    for part in whole.decompose("weak"):  # given several parts at once, igraph returns bends that are not numbers
        layout, names = part.layout_sugiyama(maxiter=50), part.vs["key"]
        spots = layout.coords
        across = _spread([*spots, *chain(*layout.edge_routing)])
        shift, column = column - min(across), column + max(across) - min(across) + 1
        places |= {name: _placed(x + shift, y) for name, (x, y) in zip(names, spots, strict=True)}
        for edge, bends in zip(part.es, layout.edge_routing, strict=True):
            cause, effect = names[edge.source], names[edge.target]
            routes[cause, effect] = [places[cause], *(_placed(x + shift, y) for x, y in bends), places[effect]]
    points = [*places.values(), *(point for route in routes.values() for point in route)]
    return Drawing(
        int(max(x for x, _ in points) + BOX_WIDTH / 2 + _MARGIN),
        int(max(y for _, y in points) + BOX_HEIGHT / 2 + _MARGIN),
        places,
        {arrow: _downward(route) for arrow, route in routes.items()},
    )


def _spread(spots: list[list[float]]) -> list[float]:
    """Moves apart the spots that igraph has put too close in a layer. Returns their columns."""
    for left, right in pairwise(sorted(spots, key=lambda spot: spot[::-1])):
        if left[1] == right[1]:
            right[0] = max(right[0], left[0] + 1)
    return [x for x, _ in spots]


def _placed(column: float, layer: float) -> Point:
    return round(_MARGIN + BOX_WIDTH / 2 + column * _COLUMN), round(_MARGIN + BOX_HEIGHT / 2 + layer * _ROW)


def _downward(route: list[Point]) -> str:
    """Returns a path that is straight through each layer, and curves only between layers, where no box is."""
    half = BOX_HEIGHT // 2
    path: list[str] = []
    for (x1, y1), (x2, y2) in pairwise(route):
        middle = (y1 + y2) / 2
        path.append(f"{'L' if path else 'M'}{x1} {y1 + half}C{x1} {middle} {x2} {middle} {x2} {y2 - half}")
    return "".join(path)


def by_closeness(keys: list[str], links: list[Pair]) -> Drawing:
    """Places linked nodes near each other, each in a cell of its own, so that no two labels overlap."""
    if not keys:
        return Drawing(0, 0, {}, {})
    near = {key: [other for link in links if key in link for other in link if other != key] for key in keys}
    rows, (width, height) = len(keys) // _CELLS_ACROSS + 3, _CELL
    free = [
        (int((column + row % 2 / 2) * width), row * height) for row in range(rows) for column in range(_CELLS_ACROSS)
    ]
    middle = (_CELLS_ACROSS * width // 2, rows * height // 2)
    cells: dict[str, Point] = {}
    while waiting := [key for key in keys if key not in cells]:
        key = max(waiting, key=lambda each: (sum(other in cells for other in near[each]), len(near[each])))
        pulls = [cells[other] for other in near[key] if other in cells] or [middle]
        cells[key] = min(free, key=lambda cell: sum(math.dist(cell, pull) for pull in pulls))
        free.remove(cells[key])
    left, top = min(x for x, _ in cells.values()), min(y for _, y in cells.values())
    places = {key: (x - left + width // 2 + _MARGIN, y - top + height // 2) for key, (x, y) in cells.items()}
    return Drawing(
        max(x for x, _ in places.values()) + width // 2 + _MARGIN,
        max(y for _, y in places.values()) + height // 2 + _MARGIN,
        places,
        {(one, other): _bowed(places[one], places[other]) for one, other in links},
    )


def _bowed(start: Point, end: Point) -> str:
    """Returns a curve, since a straight line would seem to touch each node between its ends."""
    (x1, y1), (x2, y2) = sorted((start, end))
    return f"M{x1} {y1}Q{(x1 + x2) // 2 + (y2 - y1) // 6} {(y1 + y2) // 2 - (x2 - x1) // 6} {x2} {y2}"
