"""The real programs that the tests run, installed once into the user's cache."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from filelock import FileLock

from tenderhall.hall.embedded import engine_downloads, engine_programs
from tenderhall_memory_core.models import downloads

CLAUDE_CODE = "2.1.358"
OPENCODE = "1.19.5"
CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = CACHE_HOME / "tenderhall"
NODE = engine_downloads.Engine("nodejs", "26", "npm")
MAVEN = engine_downloads.Engine("maven", "3.9", "mvn", ("openjdk 17.*",))
OLLAMA = engine_downloads.Engine("ollama", "0.24", "ollama", ("ollama * cpu*",))
GITEA = engine_downloads.Engine("gitea", "1.25", "gitea")
GH = engine_downloads.Engine("gh", "2", "gh")
OPENAPI = "24.0.0"
NEO4J = "5.26.30"
AXE = "4.11.0"
# Each other harness's package, version and program.
NPM_CLIS = {
    "codex": ("@openai/codex", "0.177.3", "codex"),
    "gemini": ("@google/gemini-cli", "0.72.0", "gemini"),
    "openclaw": ("openclaw", "2026.9.6", "openclaw"),
}
PYTHON_CLIS = {"hermes": ("hermes-agent", "0.19.0", "hermes"), "openharness": ("openharness-ai", "0.1.9", "oh")}


def fetch(engine):
    channel = os.environ.get("CONDA_CHANNEL", "conda-forge")
    try:
        return engine_downloads.fetch(engine, CACHE, channel, lambda line: print(line, file=sys.stderr))
    except engine_downloads.NoBuild:  # As a hall does, the tests then use the system's own database.
        is_a_database = engine in (engine_downloads.MONGODB, engine_downloads.POSTGRES)
        if is_a_database and (program := engine_programs.of_the_system(engine)):
            return program
        raise


@cache
def mongod():
    return fetch(engine_downloads.MONGODB)


@cache
def memory():
    fetch(engine_downloads.POSTGRES)
    for model in downloads.wanted():
        downloads.fetch(CACHE / "models", model)


def installed(name, install):
    """The folder of a tool, once `install` has filled it."""
    prefix = CACHE / "test-tools" / name
    if (prefix / ".complete").exists():  # Another user may not be able to take the lock.
        return prefix
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / ".lock"):
        if not (prefix / ".complete").exists():
            print(f"Installing {name} into {prefix} ...", file=sys.stderr)
            install(prefix)
            (prefix / ".complete").touch()
    return prefix


def run_beside(program, *arguments, **options):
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
        run_beside(java_and_maven()[1], *options, "dependency:copy-dependencies", cwd=prefix)
        shutil.rmtree(prefix / "downloads")

    return installed(f"neo4j-{NEO4J}", install) / "lib"


def _from_npm(package, version, npm=None):
    def install(prefix):
        program = npm or shutil.which("npm") or fetch(NODE)
        run_beside(program, "install", "--ignore-scripts", "--prefix", prefix, f"{package}@{version}")

    return installed(f"{Path(package).name}-{version}", install)


@cache
def axe():
    return (_from_npm("axe-core", AXE) / "node_modules/axe-core/axe.min.js").read_text(encoding="utf-8")


@cache
def gitea():
    return fetch(GITEA)


@cache
def github_schema():
    """GitHub's own description of its interface. The rest of its package, 385 MB, is not kept."""

    def install(prefix):
        package = ["install", "--ignore-scripts", "--prefix", prefix, f"@octokit/openapi@{OPENAPI}"]
        run_beside(shutil.which("npm") or fetch(NODE), *package)
        (prefix / "node_modules/@octokit/openapi/generated/api.github.com.json").rename(prefix / "schema.json")
        shutil.rmtree(prefix / "node_modules")

    return installed(f"github-openapi-{OPENAPI}", install) / "schema.json"


@cache
def chromium():
    """Debian's headless shell needs a third less CPU, so root installs it. None stands for Playwright's own."""
    shell = "chromium-headless-shell"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "chromium.lock"):
        if not shutil.which(shell) and os.geteuid() == 0 and shutil.which("apt-get"):
            print(f"Installing the package {shell} ...", file=sys.stderr)
            for step in (["update"], ["install", "--no-install-recommends", shell, "fonts-dejavu-core"]):
                env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
                subprocess.run(["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120", *step], env=env, check=False)
        found = next(filter(None, map(shutil.which, (shell, "chromium", "google-chrome", "chromium-browser"))), None)
        if not found:
            subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return found


@cache
def claude():
    """Our own install, never the one that this machine's user is signed in to."""
    prefix = _from_npm("@anthropic-ai/claude-code", CLAUDE_CODE)
    # The native binary, which the package's install script would only have linked into place.
    return min(prefix.glob("node_modules/@anthropic-ai/claude-code-*/claude"), key=lambda path: len(str(path)))


@cache
def opencode():
    """The native binary, which the package's install script would only have linked into place."""
    prefix = _from_npm("opencode-ai", OPENCODE)
    return min(prefix.glob("node_modules/opencode-*/bin/opencode"), key=lambda path: len(str(path)))


@cache
def agent_cli(harness):
    """Our own install of another harness. Those from npm need the node beside `fetch(NODE)`."""
    if harness in NPM_CLIS:
        package, version, program = NPM_CLIS[harness]
        found = _from_npm(package, version, fetch(NODE)) / "node_modules/.bin" / program
        # OpenClaw finishes its install at its first start, which it cannot do in the sandbox.
        with tempfile.TemporaryDirectory() as home:
            env = {"HOME": home, "PATH": str(fetch(NODE).parent)}
            subprocess.run([found, "--version"], env=env, check=True, capture_output=True)
        return found
    package, version, program = PYTHON_CLIS[harness]

    def install(prefix):
        subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
        subprocess.run([prefix / "bin/python", "-m", "pip", "install", "--quiet", f"{package}=={version}"], check=True)

    return installed(f"{package}-{version}", install) / "bin" / program
