"""Where a project's packages come from: its clients' own registries, its indexes, and files on this host."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from tenderhall_agents.sandbox.package_clients import hosts_of

MAY_NAME_ONE = re.compile(r"(pyproject|uv)\.toml|package\.json|[\w.-]*requirements[\w./-]*\.txt")
_PATH = re.compile(r"""(?:^|(?<=[\s"'=])|(?<=file:)|(?<=file://))/[^\s"',/][^\s"',]*""")
_INDEX = re.compile(r"""(?:index-url|(?<!\S)-i)[\s="']+(https?://[^\s"']+)|(https?://[^\s"']+/simple/?)""")
_PACKAGES = (".whl", ".tar.gz", ".tgz", "index.html")
_PIPS_OWN = "from pip._internal.models.index import PyPI as p; print(p.url, f'https://{p.file_storage_domain}')"
# Each client names its own default registry, when a project has one of these files.
_QUESTIONS = {
    r"pyproject\.toml|setup\.py|.*requirements.*\.txt": ("python3", "-c", _PIPS_OWN),
    r"package\.json": ("npm", "config", "get", "registry"),
    r"go\.mod": ("go", "env", "GOPROXY", "GOSUMDB"),
}


def indexes_in(text: str) -> list[str]:
    return [after_an_option or by_its_path for after_an_option, by_its_path in _INDEX.findall(text)]


def packages_in(text: str) -> Iterator[Path]:
    """Yields the package files that a text names by their absolute paths, and the folders that hold only such."""
    for path in map(Path, _PATH.findall(text)):
        with contextlib.suppress(OSError):
            files = list(path.iterdir()) if path.is_dir() else [path]
            if files and all(file.name.endswith(_PACKAGES) for file in files):
                yield path


def default_hosts(files: Iterable[str], environment: Mapping[str, str]) -> set[str]:
    """Asks the clients that a project with these files would use for their registries."""
    names = {Path(file).name for file in files}
    asked = (question for pattern, question in _QUESTIONS.items() if any(map(re.compile(pattern).fullmatch, names)))
    return {host for question in asked for host in _answer(question, frozenset(environment.items()))}


@lru_cache(maxsize=64)
def _answer(question: tuple[str, ...], variables: frozenset[tuple[str, str]]) -> list[str]:
    env = dict(variables)
    if not (program := shutil.which(question[0], path=env.get("PATH"))):
        return []
    try:
        said = subprocess.run([program, *question[1:]], env=env, cwd="/", capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    words = re.split(r"[\s,|]+", os.fsdecode(said))
    return list(
        hosts_of(re.sub(r"//[^/]*@", "//", word.partition("+")[0]) for word in words if "." in word or ":" in word)
    )
