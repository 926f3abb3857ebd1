"""Shell completions for arguments. With no hall to ask, they offer nothing and print no error."""

import contextlib
import re

import tenderhall
from tenderhall_base.errors import HallError

Offers = list[tuple[str, str]]


def _harmless(text: str) -> str:
    """Keeps only plain words, because zsh evaluates what it is offered and agents write the titles."""
    return " ".join(re.findall(r"[\w.,-]+", text[:60]))


def tenders() -> Offers:
    with contextlib.suppress(HallError, OSError):
        return [(each.id, _harmless(f"{each.status}, {each.title}")) for each in tenderhall.Client().tenders().tenders]
    return []


def agents() -> Offers:
    with contextlib.suppress(HallError, OSError):
        roster = tenderhall.Client().roster()
        return [(each.name, each.state) for each in roster.agents if re.fullmatch(r"[\w.-]+", each.name)]
    return []


def projects() -> Offers:
    with contextlib.suppress(HallError, OSError):
        return [(each.name, each.state) for each in tenderhall.Client().projects()]
    return []


def approvals() -> Offers:
    with contextlib.suppress(HallError, OSError):
        return [(a.id, _harmless(f"{a.agent}, {a.about}")) for a in tenderhall.Client().approvals().approvals]
    return []


def agents_and_tenders() -> Offers:
    return agents() + tenders()
