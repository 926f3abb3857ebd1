"""The Jinja environment, and the filters that the templates use."""

import zlib
from functools import cache
from typing import Any, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined

from tenderhall_base.http.client import segment
from tenderhall_base.money import dollars
from tenderhall_base.text import clip, headline, visible
from tenderhall_base.wire.common import is_agent_name
from tenderhall_base.wire.memory.memories import Signal
from tenderhall_federation.storage import search_index
from tenderhall_federation.web import markdown

_HUES = 8


def brief_number(number: float) -> str:
    for size, mark in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.1f}".removesuffix(".0") + mark
    return f"{number:g}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def sentence(text: str) -> str:
    """The hall's messages start in lower case, since they often continue a line."""
    first = text.split(" ", 1)[0]
    return text[:1].upper() + text[1:] if first.isalpha() else text


def hue(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace")) % _HUES


def signal_hue(name: str) -> int:
    return (*get_args(Signal), name).index(name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    own = (brief_number, counted, sentence, hue, signal_hue)
    renderers = (markdown.prose, markdown.plain, markdown.linked, markdown.document)
    environment.filters |= {each.__name__: each for each in (*own, *renderers, segment, clip, headline, visible)}
    environment.filters |= {"usd": dollars, "percent": "{:.0%}".format, "zip": zip}
    environment.tests["agent_name"] = is_agent_name
    environment.globals["term"] = search_index.term
    for name, macros in (("icon", "icons.html"), ("ui", "shared_macros.html"), ("forms", "forms.html")):
        module = environment.get_template(macros).module
        environment.globals[name] = getattr(module, name, module)
    return environment


def render(template: str, values: dict[str, Any]) -> str:
    return _environment().get_template(template).render(values)
