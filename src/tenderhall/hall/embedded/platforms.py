"""All that differs between Linux and macOS, and between processors, for the embedded engines."""

import contextlib
import os
import platform
import resource
import subprocess
from pathlib import Path

_CPU_INFO = Path("/proc/cpuinfo")
OPEN_FILES_ON_ANY_MAC = 10_240
# MongoDB asks for the first. An older macOS refuses more than the second.
_OPEN_FILES = (64_000, OPEN_FILES_ON_ANY_MAC)
# Homebrew and Debian keep a versioned package's programs off PATH.
_FOLDERS = {
    "mongodb": ("/opt/homebrew/opt/mongodb-community@{}/bin", "/usr/local/opt/mongodb-community@{}/bin"),
    "postgresql": (
        "/opt/homebrew/opt/postgresql@{}/bin",
        "/usr/local/opt/postgresql@{}/bin",
        "/usr/lib/postgresql/{}/bin",
    ),
}
_ON_MACOS = {
    "mongodb": "run `brew tap mongodb/brew && brew install mongodb-community@{}`",
    "postgresql": "run `brew install postgresql@{} pgvector`",
}
_ON_LINUX = {
    "mongodb": "install the package mongodb-org-server, version {}, from MongoDB's own repository",
    "postgresql": "install the packages postgresql-{0} and postgresql-{0}-pgvector from PostgreSQL's own repository",
}


def name() -> str:
    return f"{'macOS' if _is_macos() else platform.system()} on {platform.machine()}"


def _is_macos() -> bool:
    return platform.system() == "Darwin"


def how_to_install(package: str, series: str) -> str:
    return (_ON_MACOS if _is_macos() else _ON_LINUX)[package].format(series)


def folders_of(package: str, series: str) -> list[Path]:
    """Returns the folders in which the system's own build of a package may have its programs."""
    return [Path(each) for each in (*os.get_exec_path(), *(each.format(series) for each in _FOLDERS[package])) if each]


def why_no_mongodb() -> str:
    """Returns why this processor cannot run MongoDB, or an empty string if it can. Only x86 needs AVX."""
    if platform.machine() != "x86_64":
        return ""
    if not _is_macos():
        has_avx = "avx" in _CPU_INFO.read_text(encoding="utf-8", errors="replace").split()
    elif not (has_avx := _sysctl("hw.optional.avx1_0") == "1") and _sysctl("sysctl.proc_translated") == "1":
        return "MongoDB needs AVX, which Rosetta hides from this Intel build of Python (one for arm64 would do)"
    return "" if has_avx else "MongoDB needs a processor with AVX, and this one shows none"


def _sysctl(key: str) -> str:
    return subprocess.run(["/usr/sbin/sysctl", "-n", key], capture_output=True, text=True, check=False).stdout.strip()


def allow_many_open_files() -> None:
    """Raises the limit for this process and its children. macOS allows 256, and MongoDB has more files than that."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and soft < wanted:
                allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return
