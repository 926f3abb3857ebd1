"""No public interface loses anything; and the comparison, tried on small real ones, sees each kind of loss."""

from enum import StrEnum
from typing import Annotated, Literal

import pytest
import typer
from fastapi import FastAPI
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, create_model

from tests.compatibility import snapshots, surfaces
from tests.compatibility.comparing import breaks

SURFACES = ["federation", "provenance", "memory-core", "memory-search", "mcp", "commands", "settings", "python"]


@pytest.fixture(scope="module")
def current():
    return surfaces.current()


@pytest.mark.parametrize("name", SURFACES)
def test_nothing_that_was_released_is_removed_or_narrowed(current, name):
    released = snapshots.read(snapshots.RELEASED)[name]
    assert released["names"] and snapshots.unlisted_breaks(released, current[name]) == []


@pytest.mark.parametrize("name", SURFACES)
def test_what_has_been_added_is_recorded(current, name):
    """Or it could be removed again unnoticed."""
    assert breaks(current[name], snapshots.read(snapshots.RELEASED)[name]) == [], "run `python -m tests.compatibility`"


def assert_verdict(old, new, complaint):
    found = breaks(old, new)
    assert complaint in "\n".join(found) if complaint else found == []


PAGE = Annotated[int, Field(le=100)]
FIELDS = {
    "title": (str, Field(min_length=1, max_length=10)),
    "size": (int, Field(1, ge=0, le=9)),
    "colour": (Literal["red", "blue"], "red"),
    "note": (str | None, None),
    "tags": (list[str], []),
}


def service(takes=(), gives=(), path="/things/{n}", page=PAGE, config=None, name="Thing"):
    def nested(changes):
        fields = {key: each for key, each in (FIELDS | dict(changes)).items() if each}
        return create_model("Batch", things=(list[create_model(name, __config__=config, **fields)], ...))

    body, reply, app = nested(takes), nested(gives), FastAPI()

    @app.post(path)
    def route(n: int, batch: body, limit: page = 5) -> reply: ...

    return surfaces.of_openapi(app.openapi())


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"path": "/items/{n}"}, "POST /things/{} is gone"),
        ({"page": Annotated[int, Field(le=50)]}, "query limit: its maximum is 50"),
        ({"config": ConfigDict(extra="forbid")}, "refuses other fields"),
        ({"takes": {"owner": (str, ...)}}, "owner is required now"),
        ({"takes": {"tags": (list[str], ...)}}, "tags is required now"),
        ({"takes": {"size": None}}, "size is gone"),
        ({"takes": {"size": (int, Field(1, ge=1, le=9))}}, "its minimum is 1"),
        ({"takes": {"size": (int, Field(1, gt=0, le=9))}}, "its exclusiveMinimum is 0"),
        ({"takes": {"size": (int, Field(2, ge=0, le=9))}}, "its default is no longer 1"),
        ({"takes": {"title": (str, Field(min_length=1, max_length=9))}}, "its maxLength is 9"),
        ({"takes": {"colour": (Literal["red"], "red")}}, "the value blue is gone"),
        ({"takes": {"note": (str, None)}}, "no longer null"),
        ({"takes": {"note": (str | None, Field(None, pattern="^a"))}}, "its pattern is ^a"),
        ({"takes": {"tags": (list[Literal["a", "b"]], [])}}, "only some values"),
        ({"takes": {"tags": (list[int], [])}}, "no longer string"),
        ({"gives": {"note": None}}, "note is gone"),
        ({"gives": {"colour": (Literal["red"], "red")}}, "the value blue is gone"),
        ({"gives": {"size": (int | None, 1)}}, "may now be null"),
        ({"gives": {"size": (float, 1)}}, "no longer integer"),
        ({"name": "Renamed"}, ""),
        ({"page": Annotated[int, Field(le=500)]}, ""),
        ({"takes": {"owner": (str, ""), "title": (str, ""), "size": (float | None, 1)}}, ""),
        ({"takes": {"colour": (Literal["red", "blue", "green"], "red")}}, ""),
        ({"gives": {"owner": (str, ...), "colour": (Literal["red", "blue", "green"], "red")}}, ""),
    ],
)
def test_a_change_to_a_route(change, complaint):
    assert_verdict(service(), service(**change), complaint)


def plain(a: str, b: str, size: int = 1): ...
def swapped(b: str, a: str, size: int = 1): ...
def shorter(a: str, b: str): ...
def demanding(a: str, b: str, c: str, size: int = 1): ...
def retyped(a: str, b: str, size: bool = True): ...
def longer(a: str, b: str, size: int = 1, more: bool = False): ...
def by_keyword(a: str, b: str, *, size: int = 1): ...
def bounded(a: str, b: str, size: Annotated[int, typer.Option(max=5)] = 1): ...


def as_command(function):
    app = typer.Typer()
    app.command()(function)
    return surfaces.of_commands({"do": typer.main.get_command(app)})


def as_method(function):
    return surfaces.of_python({"Tool": type("Tool", (), {"do": function})})


@pytest.mark.parametrize(
    ("surface", "function", "complaint"),
    [
        *(
            (surface, *case)
            for surface in (as_command, as_method)
            for case in [
                (swapped, "no longer start with"),
                (shorter, "size is gone"),
                (demanding, "is required now"),
                (retyped, "no longer integer"),
                (longer, ""),
            ]
        ),
        (as_command, bounded, "its maximum is 5"),
        (as_method, by_keyword, "no longer start with a, b, size"),
    ],
)
def test_a_change_to_a_command_or_a_method(surface, function, complaint):
    assert_verdict(surface(plain), surface(function), complaint)


def test_lost_python_names_bases_members_and_fields():
    root = type("Root", (Exception,), {})

    def public(base, values, **fields):
        model = create_model("Model", **fields)
        return {"Root": root, "Leaf": type("Leaf", (base,), {}), "State": StrEnum("State", values), "Model": model}

    old = surfaces.of_python(public(root, ["ON", "OFF"], id=(str, ...)) | {"helper": plain})
    assert breaks(old, surfaces.of_python(public(Exception, ["ON"], key=(str, ...)))) == [
        "Leaf is a Root is gone",
        "Model gives: id is gone",
        "State gives: the value off is gone",
        "State.OFF is gone",
        "helper is gone",
    ]


def test_a_lost_setting_or_spelling():
    class Old(BaseModel):
        port: int = Field(1, validation_alias=AliasChoices("PORT", "OLD_PORT"))

    class New(BaseModel):
        port: int = Field(1, alias="PORT")

    found = breaks(surfaces.of_settings(Old, "#TOY_BIN="), surfaces.of_settings(New, "#OTHER="))
    assert found == ["OLD_PORT is gone", "TOY_BIN is gone"]


def test_a_break_is_accepted_only_if_the_changelog_lists_it(tmp_path):
    old, new, changelog = as_method(plain), as_method(shorter), tmp_path / "CHANGELOG.md"
    first, *others = breaks(old, new)
    changelog.write_text(f"Pass no size.\n\n    {first}\n")
    assert snapshots.unlisted_breaks(old, new, changelog) == others


def test_an_addition_is_recorded_and_a_break_is_not(tmp_path):
    grown = {"tool": as_method(longer)}
    assert snapshots.record({"tool": as_method(plain)}, tmp_path) == snapshots.record(grown, tmp_path) == []
    assert "more is gone" in snapshots.record({"tool": as_method(plain)}, tmp_path)[-1]
    assert snapshots.read(tmp_path) == grown
