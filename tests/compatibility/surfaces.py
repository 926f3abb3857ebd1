"""Each public interface as JSON Schema, so that one comparison serves them all.

A surface has `names`, each with what it `takes` and `gives`, and the `$defs` that those refer to.
"""

import asyncio
import dataclasses
import inspect
import re
import tempfile
import typing
import warnings
from enum import Enum

from pydantic import BaseModel, TypeAdapter
from pydantic.warnings import UnsupportedFieldAttributeWarning

import tenderhall
from tenderhall.config.home import Address
from tenderhall.config.ports import USUAL_PORTS
from tenderhall.config.settings import Settings
from tenderhall.hall.part_configs import make_plan
from tenderhall_federation import app as federation
from tenderhall_federation.routes.mcp import tools
from tenderhall_memory_core import app as memory_core
from tenderhall_memory_search import app as memory_search
from tenderhall_provenance import app as provenance
from tests.support.commands import arguments_of, every_command, options_of
from tests.support.hall import ROOT

_PROSE = {"title", "description", "examples", "discriminator"}


def current():
    # FastAPI's own handling of an optional body makes pydantic warn.
    quietly = warnings.catch_warnings(action="ignore", category=UnsupportedFieldAttributeWarning)
    with tempfile.TemporaryDirectory() as folder, quietly:
        settings = Settings(TENDERHALL_HOME=folder)
        address = Address(host="127.0.0.1", ports=USUAL_PORTS, token="unused")
        plan = make_plan(settings, settings.home.create_secrets(), address, None, None)
        return {
            "federation": of_openapi(federation.create_app(plan.federation).openapi()),
            "provenance": of_openapi(provenance.create_app(plan.provenance).openapi()),
            "memory-core": of_openapi(memory_core.create_app(plan.memory.core).openapi()),
            "memory-search": of_openapi(memory_search.create_app(plan.memory.search).openapi()),
            "mcp": of_tools(asyncio.run(tools.new_server().list_tools())),
            "commands": of_commands(every_command()),
            "settings": of_settings(Settings, (ROOT / ".env.example").read_text()),
            "python": of_python({name: getattr(tenderhall, name) for name in tenderhall.__all__}),
        }


def of_openapi(document):
    names = {}
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            given = {
                f"{each['in']} {each['name']}": each for each in route.get("parameters", []) if each["in"] != "path"
            }
            # A caller never sees the names of those in the path.
            in_path = {each["name"]: each for each in route.get("parameters", []) if each["in"] == "path"}
            given |= {f"path {n}": in_path[name] for n, name in enumerate(re.findall(r"{(\w+)}", path), 1)}
            body = route.get("requestBody", {})
            for kind, content in body.get("content", {}).items():
                given[kind] = {"schema": content.get("schema", {}), "required": body.get("required")}
            replies = {
                f"{status} {kind}": content.get("schema", {})
                for status, reply in route["responses"].items()
                for kind, content in reply.get("content", {}).items()
                if status.startswith("2")
            }
            names[f"{method.upper()} {re.sub(r'{[^}]+}', '{}', path)}"] = {
                "takes": _inputs({name: (each["schema"], each.get("required")) for name, each in given.items()}),
                "gives": {"properties": replies},
            }
    return _surface(names, document.get("components", {}).get("schemas", {}))


def of_tools(tools):
    names = {tool.name: {"takes": tool.input_schema} for tool in tools}
    return _surface(names, {name: each for tool in tools for name, each in tool.input_schema.get("$defs", {}).items()})


def of_commands(commands):
    names = {}
    for words, command in commands.items():
        flags = {flag: each for each in options_of(command) for flag in (*each.opts, *each.secondary_opts)}
        # The type says whether an argument may be repeated, so its name need not.
        arguments = {name.removesuffix("..."): each for name, each in arguments_of(command).items()}
        given = {name: (_values_of(each), each.required) for name, each in (arguments | flags).items()}
        names[words] = {"takes": _inputs(given, order=list(arguments))}
    return _surface(names, {})


def _values_of(parameter):
    hint = parameter.type_descriptor.annotation
    is_repeated = typing.get_origin(hint) is list
    schema = TypeAdapter(typing.get_args(hint)[0] if is_repeated else hint).json_schema()
    schema.pop("format", None)  # any text is a path
    limits = {"minimum": parameter.min, "maximum": parameter.max}
    schema |= {name: limit for name, limit in limits.items() if limit is not None}
    if is_repeated:
        return {"anyOf": [schema, {"type": "array", "items": schema}]}
    return schema | ({"default": parameter.default} if isinstance(parameter.default, str | int | float) else {})


def of_settings(model, example):
    """The example also has those that only the harnesses read."""
    schema = model.model_json_schema()
    names = {name: {} for name in re.findall(r"^#?([A-Z][A-Z0-9_]+)=", example, re.MULTILINE)}
    for field in model.model_fields.values():
        spellings = getattr(field.validation_alias, "choices", [field.validation_alias])
        names |= {name: {"takes": schema["properties"][spellings[0]]} for name in spellings if name != "ENVIRONMENT"}
    return _surface(names, schema.get("$defs", {}))


def of_python(public):
    names, types = {}, _Types()
    for name, value in public.items():
        if not inspect.isclass(value):
            names[name] = _of_function(value, types) if callable(value) else {}
            continue
        names[name] = {"gives": types.schema_of(value)} if issubclass(value, BaseModel | Enum) else {}
        names |= {f"{name} is a {base.__name__}": {} for base in value.__mro__[1:] if base in (*public.values(), str)}
        for member in _members_of(value):
            found = inspect.getattr_static(value, member, None)
            found = found.fget if isinstance(found, property) else found
            names[f"{name}.{member}"] = _of_function(found, types) if inspect.isfunction(found) else {}
    definitions = types.fill_in()
    return _surface(names, definitions)


def _members_of(kind):
    """What we gave it. The hall makes the models and the dataclasses, so their constructors are not public."""
    libraries = ("builtins", "enum", "pydantic.main")
    ours = [base for base in kind.__mro__ if base.__module__ not in libraries]
    members = {name for base in ours for name in vars(base) if not name.startswith(("_", "model_"))}
    if dataclasses.is_dataclass(kind):
        return members | {field.name for field in dataclasses.fields(kind) if not field.name.startswith("_")}
    return members | ({"__init__", "__enter__", "__exit__"} & vars(kind).keys())


def _of_function(function, types):
    hints = typing.get_type_hints(function)
    given, order = {}, []
    for name, each in inspect.signature(function).parameters.items():
        if name != "self" and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            schema = types.schema_of(hints.get(name, typing.Any))
            schema |= {} if each.default is each.empty else {"default": repr(each.default)}
            given[name] = schema, each.default is each.empty
            order += [name] * (each.kind != each.KEYWORD_ONLY)
    return {"takes": _inputs(given, order), "gives": types.schema_of(hints.get("return", typing.Any))}


class _Types:
    """Schemas are filled in together, so that two models of one name stay apart."""

    def __init__(self):
        self._wanted = []

    def schema_of(self, hint):
        if hint is typing.Self or dataclasses.is_dataclass(hint):  # which are no JSON
            return {"type": hint.__name__ if dataclasses.is_dataclass(hint) else "Self"}
        self._wanted.append((schema := {}, TypeAdapter(hint)))
        return schema

    def fill_in(self):
        inputs = [(n, "validation", adapter) for n, (_, adapter) in enumerate(self._wanted)]
        schemas, shared = TypeAdapter.json_schemas(inputs, by_alias=False)
        for (n, _), schema in schemas.items():
            self._wanted[n][0].update(schema)
        return shared.get("$defs", {})


def _inputs(given, order=()):
    """From each one's schema, and whether it is required."""
    properties = {name: schema for name, (schema, _) in given.items()}
    return {"properties": properties, "required": [name for name in given if given[name][1]], "order": list(order)}


def _surface(names, definitions):
    return {
        "names": {name: {way: _bare(schema) for way, schema in names[name].items()} for name in sorted(names)},
        "$defs": {name: _bare(definitions[name]) for name in sorted(definitions)},
    }


def _bare(schema):
    """Without what is only said to a reader, and what says nothing."""
    if isinstance(schema, list):
        return list(map(_bare, schema))
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for key, value in schema.items():
        if key == "default":
            kept[key] = value
        elif key == "$ref":
            kept[key] = value.rpartition("/")[2]
        elif key == "properties" and value:
            kept[key] = {name: _bare(each) for name, each in value.items()}
        elif key not in (*_PROSE, "$defs") and value not in ([], {}):
            kept[key] = _bare(value)
    return kept
