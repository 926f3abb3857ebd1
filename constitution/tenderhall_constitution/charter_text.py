"""A charter written out as CONSTITUTION.md, or as a part of a prompt."""

from collections.abc import Iterator
from typing import get_args

from tenderhall_base.llm.prompt_renderer import Prompts
from tenderhall_base.wire.gates import Authority
from tenderhall_constitution import charter_file
from tenderhall_constitution.built_in_rules import BUILT_IN
from tenderhall_constitution.calculus import spelled
from tenderhall_constitution.charter_schema import Budgets, Charter

DOCUMENT_NAME = "CONSTITUTION.md"

_MET_IN_HONEST_WORK = ("push", "publish")

prompts = Prompts(__package__)


def _classes(charter: Charter) -> dict[Authority, list[tuple[str, str]]]:
    """Returns the name and description of each rule, by class of authority."""
    classes: dict[Authority, list[tuple[str, str]]] = {kind: [] for kind in get_args(Authority)}
    for name, kind in charter.authority.built_in.items():
        classes[kind].append((name, BUILT_IN[name].does))
    for kind, rule in charter.authority.listed:
        classes[kind] += [(rule.rule, rule.why)] if rule.pattern else []
    return classes


def _cell(text: object) -> str:
    return " ".join(str(text).split()).replace("|", "\\|")


def document(charter: Charter, in_force: Budgets | None = None) -> str:
    """Returns the charter as Markdown. A hall passes the budgets that hold once its settings are counted."""
    values = {"charter": charter, "budgets": in_force or charter.budgets, "classes": _classes(charter)}
    return prompts.render("constitution", **values, spelled=spelled, cell=_cell) + "\n"


def for_prompt(charter: Charter) -> str:
    """Leaves out the shipped principles, which the skills repeat, and the limits that honest work does not meet."""
    shipped = charter_file.load(charter_file.SHIPPED).principles
    principles = [each for each in charter.principles if each not in shipped]
    limits = {kind: list(_worth_telling(kind, rules)) for kind, rules in _classes(charter).items()}
    return prompts.render("charter", charter=charter, principles=principles, limits=limits)


def _worth_telling(kind: Authority, rules: list[tuple[str, str]]) -> Iterator[str]:
    for name, does in rules:
        if name not in BUILT_IN:
            yield f"use {name}"
        elif kind != BUILT_IN[name].authority:
            yield does
        elif name in _MET_IN_HONEST_WORK:
            yield name
