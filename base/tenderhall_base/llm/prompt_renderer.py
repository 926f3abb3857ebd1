"""Rendering prompts, which are strict Jinja templates in the `prompts` folder of their package."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tenderhall_base.text import clip


class Prompts:
    def __init__(self, package: str) -> None:
        loader = PackageLoader(package, "prompts")
        self._templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        self._templates.filters["clip"] = clip

    def render(self, name: str, /, **values: Any) -> str:
        return self._templates.get_template(f"{name}.md.j2").render(values)
