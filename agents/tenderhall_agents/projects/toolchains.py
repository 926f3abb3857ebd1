"""The programs and settings of the host that a project's commands need."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tenderhall_agents.process.environment_variables import NETWORK_VARIABLES
from tenderhall_base.shell.commands import every_command

# These say where a toolchain is and how it reaches its registry. None moves an install out of the workspace.
VARIABLES = (
    *NETWORK_VARIABLES,
    *("PYENV_ROOT", "NVM_DIR", "VOLTA_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR", "JAVA_HOME"),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX", "PIP_CERT", "PIP_TRUSTED_HOST"),
    *("PIP_CONFIG_FILE", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"),
    *("UV_NATIVE_TLS", "UV_OFFLINE", "NPM_CONFIG_REGISTRY", "npm_config_registry", "NPM_CONFIG_CAFILE"),
    *("COREPACK_NPM_REGISTRY", "COREPACK_INTEGRITY_KEYS", "GOROOT", "GOPATH", "GOMODCACHE", "GOCACHE", "GOPROXY"),
    *("GOPRIVATE", "GONOSUMDB", "GOSUMDB", "GOFLAGS", "GOTOOLCHAIN", "CARGO_HOME", "RUSTUP_HOME", "CARGO_HTTP_CAINFO"),
)
FIXED = {
    "UV_LINK_MODE": "copy",  # With links into its store, an edit in one workspace would reach every later install.
    "UV_COMPILE_BYTECODE": "1",  # Otherwise each check would compile its dependencies anew.
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "POETRY_NO_INTERACTION": "1",
    "COREPACK_ENABLE_AUTO_PIN": "0",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
}
FOR_PNPM = {"npm_config_package_import_method": "clone-or-copy"}  # npm would warn of this at each call.
_TOOLCHAINS = ("python3", "node", "go", "cargo")
_SITE_FOLDERS = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"
_FIND_UV = "import uv; print(uv.find_uv_bin())"  # `python -m uv` would install into the hall's own environment.
_POINTERS = ("*.pth", "__editable__*.py", "*.egg-link", "*.dist-info/direct_url.json")


def stand_ins(folder: Path) -> Path:
    """Writes scripts for the end of PATH. Each fetches an installer that the host lacks from its own registry."""
    uv = f'"$({shlex.join([sys.executable, "-I", "-c", _FIND_UV])})"'
    commands = {"uv": uv, "uvx": f"{uv} tool run", "poetry": f"{uv} tool run --quiet poetry"}
    commands |= {
        "pnpm": "npx --yes pnpm@10",
        "yarn": "npx --yes $([ -e .yarnrc.yml ] && echo corepack@0.34 yarn || echo yarn@1)",
    }
    folder.mkdir(exist_ok=True)
    for name, command in commands.items():
        # Otherwise npx would find this very script.
        (folder / name).write_text(f'#!/bin/sh\nPATH=${{PATH%:*}}\nexec {command} "$@"\n', encoding="utf-8")
        (folder / name).chmod(0o700)
    return folder


def fingerprint(commands: str, environment: Mapping[str, str]) -> list[str]:
    """Returns a list that changes when a program that the commands may use is replaced."""
    names = {*_TOOLCHAINS, *(words[0] for words in every_command(commands))}
    found = (shutil.which(name, path=environment.get("PATH")) for name in names if not name.startswith("."))
    return sorted(f"{os.path.realpath(path)} {Path(path).stat().st_mtime}" for path in found if path)


def editable_roots(repo: Path, check: str, environment: Mapping[str, str]) -> list[str]:
    """Returns the folders of the user's checkout from which a Python of this host would import the project."""
    named = [Path(word).with_name("python") for words in every_command(check) for word in words if "/bin/" in word]
    on_path = [shutil.which(name, path=environment.get("PATH")) for name in ("python", "python3")]
    pythons = [*named, repo / ".venv/bin/python", repo / "venv/bin/python", *map(Path, filter(None, on_path))]
    roots: list[str] = []
    for python in {each.parent: each for each in pythons if each.is_absolute() and os.access(each, os.X_OK)}.values():
        asked = subprocess.run([python, "-c", _SITE_FOLDERS], env=environment, cwd="/", capture_output=True, timeout=60)
        for site in map(Path, os.fsdecode(asked.stdout).splitlines()):
            for pointer in (path for pattern in _POINTERS for path in site.glob(pattern)):
                text = pointer.read_text(encoding="utf-8", errors="replace")
                for inside in re.findall(rf"""{re.escape(str(repo))}(?:/([^'"\n]*))?(?=['"]|$)""", text, re.MULTILINE):
                    roots.append(_import_root(repo, inside, is_a_package=pointer.suffix == ".py"))
    return list(dict.fromkeys(roots))


def _import_root(repo: Path, inside: str, *, is_a_package: bool) -> str:
    if is_a_package:
        return str(Path(inside).parent)
    return str(Path(inside, "src")) if (repo / inside / "src").is_dir() else inside or "."
