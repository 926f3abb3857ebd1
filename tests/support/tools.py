"""The real programs that the tests run, installed once into the user's cache."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock

from tenderhall.embedded import engines
from tenderhall_memory_core.models import hub

CLAUDE_CODE = "2.1.358"
CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = CACHE_HOME / "tenderhall"
NODE = engines.Engine("nodejs", "26", "npm")
MAVEN = engines.Engine("maven", "3.9", "mvn", ("openjdk 17.*",))
OLLAMA = engines.Engine("ollama", "0.24", "ollama", ("ollama * cpu*",))
NEO4J = "5.26.30"


def fetch(engine):
    channel = os.environ.get("CONDA_CHANNEL", "conda-forge")
    return engines.fetch(engine, CACHE, channel, lambda line: print(line, file=sys.stderr))


@cache
def mongod():
    return fetch(engines.MONGODB)


@cache
def memory():
    fetch(engines.POSTGRES)
    for model in hub.wanted():
        hub.fetch(CACHE / "models", model)


def installed(name, install):
    """The folder of a tool, once `install` has filled it."""
    prefix = CACHE / "test-tools" / name
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / ".lock"):
        if not (prefix / ".complete").exists():
            print(f"Installing {name} into {prefix} ...", file=sys.stderr)
            install(prefix)
            (prefix / ".complete").touch()
    return prefix


def _run_beside(program, *arguments, **options):
    env = {**os.environ, "PATH": f"{Path(program).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([program, *arguments], env=env, check=True, **options)


@cache
def java_and_maven():
    """This machine's, if its Java is one that Neo4j 5 supports."""
    java, maven = shutil.which("java"), shutil.which("mvn")
    if (
        java
        and maven
        and re.search(rb'version "(17|21)\b', subprocess.run([java, "-version"], capture_output=True).stderr)
    ):
        return java, maven
    return fetch(MAVEN).with_name("java"), fetch(MAVEN)


@cache
def neo4j_jars():
    """The server, as its makers publish it on Maven Central."""

    def install(prefix):
        server = f"<groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{NEO4J}</version>"
        (prefix / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>t</groupId><artifactId>t</artifactId>"
            f"<version>1</version><dependencies><dependency>{server}</dependency></dependencies></project>"
        )
        options = ["--quiet", "--batch-mode", f"-Dmaven.repo.local={prefix / 'downloads'}", "-DoutputDirectory=lib"]
        _run_beside(java_and_maven()[1], *options, "dependency:copy-dependencies", cwd=prefix)
        shutil.rmtree(prefix / "downloads")

    return installed(f"neo4j-{NEO4J}", install) / "lib"


@cache
def claude():
    """Our own install, never the one that this machine's user is signed in to."""

    def install(prefix):
        package = f"@anthropic-ai/claude-code@{CLAUDE_CODE}"
        _run_beside(shutil.which("npm") or fetch(NODE), "install", "--ignore-scripts", "--prefix", prefix, package)

    prefix = installed(f"claude-code-{CLAUDE_CODE}", install)
    # The native binary, which the package's install script would only have linked into place.
    return min(prefix.glob("node_modules/@anthropic-ai/claude-code-linux-*/claude"), key=lambda path: len(str(path)))
