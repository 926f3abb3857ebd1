"""What a program that was written against one surface would miss in another."""

_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_EXACT = ("pattern", "format", "multipleOf", "uniqueItems")
_PARTS = ("items", "additionalProperties", "propertyNames")


def breaks(old, new):
    found = []
    for name, ways in old["names"].items():
        if name not in new["names"]:
            found.append(f"{name} is gone")
            continue
        for way, schema in ways.items():
            comparison = _Comparison(old["$defs"], new["$defs"], is_input=way == "takes")
            found += comparison.of(schema, new["names"][name].get(way, {}), f"{name} {way}")
    return found


class _Comparison:
    """It goes by shape, so a model may be renamed."""

    def __init__(self, old_definitions, new_definitions, *, is_input):
        self._old, self._new, self._is_input = old_definitions, new_definitions, is_input

    def of(self, old, new, place, above=()):
        if (pair := (old.get("$ref"), new.get("$ref"))) in above:  # a model that holds itself
            return []
        above = (*above, pair) if any(pair) else above
        olds, news, found = _choices(old, self._old), _choices(new, self._new), []
        for each in olds:
            candidates = [self._of_one(each, other, place, above) for other in news if self._fits(each, other)]
            found += min(candidates, key=len, default=[f"{place}: it is no longer {each.get('type', 'anything')}"])
        if not self._is_input:
            strange = [other for other in news if not any(self._fits(each, other) for each in olds)]
            found += [f"{place}: it may now be {other.get('type', 'anything')}" for other in strange]
        elif "default" in old and new.get("default") != old["default"]:
            found.append(f"{place}: its default is no longer {old['default']}")
        return found

    def _fits(self, old, new):
        sent, expected = (old, new) if self._is_input else (new, old)
        kinds = sent.get("type"), expected.get("type")
        return kinds[1] in (None, kinds[0]) or kinds == ("integer", "number")

    def _of_one(self, old, new, place, above):
        problems = _narrowed_input(old, new) if self._is_input else _weakened_reply(old, new)
        found = [f"{place}: {problem}" for problem in problems]
        for name, schema in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                found += self.of(schema, new["properties"][name], f"{place} > {name}", above)
            else:
                found.append(f"{place}: {name} is gone")
        for key in _PARTS:
            if any(isinstance(each.get(key), dict) for each in (old, new)):
                before, now = (each[key] if isinstance(each.get(key), dict) else {} for each in (old, new))
                found += self.of(before, now, f"{place} > {key}", above)
        for n, pair in enumerate(zip(old.get("prefixItems", []), new.get("prefixItems", []), strict=False)):
            found += self.of(*pair, f"{place} > {n}", above)
        return found


def _choices(schema, definitions):
    if "$ref" in schema:
        return _choices(definitions[schema["$ref"]], definitions)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        beside = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
        return [beside | choice for option in options for choice in _choices(option, definitions)]
    return [schema | {"enum": [schema["const"]]} if "const" in schema else schema]


def _lost_values(old, new):
    return [f"the value {value} is gone" for value in old.get("enum", []) if value not in new.get("enum", [value])]


def _narrowed_input(old, new):
    yield from _lost_values(old, new)
    if "enum" in new and "enum" not in old:
        yield "it takes only some values now"
    yield from (f"{name} is required now" for name in new.get("required", []) if name not in old.get("required", []))
    for key in new.keys() & {*_LOWER, *_UPPER, *_EXACT}:
        is_looser = key in old and key not in _EXACT and (new[key] < old[key]) == (key in _LOWER)
        if new[key] != old.get(key) and not is_looser:
            yield f"its {key} is {new[key]} now"
    if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
        yield "it refuses other fields now"
    if new.get("order", [])[: len(order := old.get("order", []))] != order:
        yield f"its arguments no longer start with {', '.join(order)}"


def _weakened_reply(old, new):
    """A field with a default is always sent, though its schema does not require it."""
    yield from _lost_values(old, new)
    for name in set(old.get("required", [])) - set(new.get("required", [])):
        if name in new.get("properties", {}) and "default" not in new["properties"][name]:
            yield f"{name} may be missing now"
