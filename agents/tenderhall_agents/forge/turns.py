"""The one item that each poll looks at unprompted.

A forge lists all that has changed, except for checks and deletions. So each poll also takes one pull request or one
issue in turn, and a quiet poll costs the same however many there are.
"""

from itertools import count, cycle

from tenderhall_base.wire.forge_orders import KnownIssue, KnownPullRequest

Item = KnownIssue | KnownPullRequest


class Turns:
    def __init__(self) -> None:
        self.settled: set[str] = set()  # The checks of these commits have ended.
        self._looked: dict[tuple[type[Item], int], int] = {}
        self._clock, self._kinds = count(1), cycle((0, 0, 1, 0, 0, 2))

    def next(self, issues: list[KnownIssue], pulls: list[KnownPullRequest]) -> Item | None:
        """Pull requests whose checks have not ended get most of the turns."""
        self.settled &= {each.head for each in pulls}
        running, settled = ([each for each in pulls if (each.head in self.settled) == n] for n in (False, True))
        kinds: list[list[Item]] = [[*running], [*settled], [*issues]]
        if not any(kinds):
            return None
        kind = next(kinds[n] for n in self._kinds if kinds[n])
        item = min(kind, key=lambda each: self._looked.get((type(each), each.number), 0))
        self._looked[type(item), item.number] = next(self._clock)
        return item
