"""The files that say what a project depends on."""

import re

_MANIFEST = re.compile(
    r"""(^|/)(
        pyproject\.toml | setup\.(py|cfg) | (uv|poetry|pdm|Pipfile|Cargo|yarn|bun|Gemfile|composer)\.lock
      | [\w.-]*(requirements|constraints)[\w.-]*\.(txt|in) | requirements/[\w.-]+ | Pipfile | (uv|poetry)\.toml
      | package(-lock)?\.json | npm-shrinkwrap\.json | pnpm-(lock|workspace)\.yaml | \.npmrc | \.yarnrc(\.yml)?
      | go\.(mod|sum|work) | Cargo\.toml | build\.rs | rust-toolchain(\.toml)? | \.cargo/config(\.toml)?
      | \.python-version | \.nvmrc | \.tool-versions | Gemfile | composer\.json
    )$""",
    re.VERBOSE,
)


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))
