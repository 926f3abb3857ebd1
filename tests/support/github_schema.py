"""GitHub's own OpenAPI description: whether a call or a reply fits it, and the least reply that does."""

import json
import re
from functools import cache

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

from tests.support import tools

_FILLERS = {"string": "text", "integer": 1, "number": 1, "boolean": False, "array": []}
_FORMATS = {"date-time": "2026-01-01T00:00:00Z", "uri": "https://github.example.invalid/"}


def _with_nulls(part):
    """JSON Schema has no `nullable`."""
    if part.get("nullable") is not True:
        return part
    return {"anyOf": [{"type": "null"}, {name: value for name, value in part.items() if name != "nullable"}]}


@cache
def _description():
    return json.loads(tools.github_schema().read_bytes(), object_hook=_with_nulls)


def _resolved(part):
    while "$ref" in part:
        _, kind, name = part["$ref"].rsplit("/", 2)
        part = _description()["components"][kind][name]
    return part


def _require(value, schema, what):
    whole = {"allOf": [schema], "components": _description()["components"]}
    if error := best_match(Draft4Validator(whole).iter_errors(value)):
        raise AssertionError(f"{what} does not fit at {error.json_path}: {error.message[:300]}")


def model(name, /, **fields):
    """Returns the named object with these fields, and with a filler for each other field that it must have."""
    return _filled(_description()["components"]["schemas"][name], fields)


def _filled(schema, given):
    schema = _resolved(schema)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return None if given is None and options[0] == {"type": "null"} else _filled(options[-1], given)
    if "properties" in schema and isinstance(given or {}, dict):
        names = [*schema.get("required", []), *(given or {})]
        return {name: _filled(schema["properties"][name], (given or {}).get(name)) for name in names}
    if given is not None:
        return given
    return (
        schema["enum"][0] if "enum" in schema else _FORMATS.get(schema.get("format"), _FILLERS.get(schema["type"], {}))
    )


@cache
def _templates():
    """Those with the fewest parameters come first, since `/issues/comments` also looks like `/issues/{number}`."""
    paths = sorted(_description()["paths"], key=lambda path: path.count("{"))
    return [
        (path, re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path.replace("-id}", "_id}").replace("-team}", "}"))))
        for path in paths
    ]


class Call:
    """Raises AssertionError unless GitHub has this operation, with these parameters and this body."""

    def __init__(self, method, path, query, body):
        self.template, found = next((each, found) for each, shape in _templates() if (found := shape.fullmatch(path)))
        self.name, self.path = f"{method} {self.template}", found.groupdict()
        self._operation = _description()["paths"][self.template][method.lower()]
        known = {each["name"]: each for each in map(_resolved, self._operation.get("parameters", []))}
        for name, value in (query | self.path).items():
            assert name in known, f"{self.name} has no parameter {name}"
            is_a_number = known[name]["schema"].get("type") == "integer"
            _require(int(value) if is_a_number else value, known[name]["schema"], f"{name} of {self.name}")
        if "requestBody" in self._operation:
            schema = self._operation["requestBody"]["content"]["application/json"]["schema"]
            _require(body, _resolved(schema) | {"additionalProperties": False}, f"the body of {self.name}")
        else:
            assert body is None, f"{self.name} takes no body"

    def require_reply(self, status, body):
        """An operation does not list the errors that any call can meet, which all have one shape."""
        replies, what = self._operation["responses"], f"the reply {status} to {self.name}"
        if status in (401, 403, 502) and str(status) not in replies:
            return _require(body, {"$ref": "#/components/schemas/basic-error"}, what)
        assert str(status) in replies, f"{self.name} never answers {status}"
        content = _resolved(replies[str(status)]).get("content")
        return _require(body, content["application/json"]["schema"], what) if content else None
