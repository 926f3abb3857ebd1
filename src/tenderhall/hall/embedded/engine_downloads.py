"""The download of engines from conda-forge into the user's cache, where all homes share them."""

import asyncio
import platform
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from tenderhall_base.errors import Unavailable

_COMPLETE = ".complete"
_TRIES = 3


@dataclass(frozen=True)
class Engine:
    package: str
    series: str
    program: str
    extras: tuple[str, ...] = ()

    def prefix(self, cache: Path) -> Path:
        """Returns the engine's own folder. In a shared one, engines would hold each other's versions back."""
        return cache / "engines" / f"{self.package}-{self.series}"

    def installed(self, cache: Path) -> Path | None:
        program = self.prefix(cache) / "bin" / self.program
        return program if program.exists() and (self.prefix(cache) / _COMPLETE).exists() else None


# MongoDB 8 is reported not to start on Linux 6.19 and later.
MONGODB = Engine("mongodb", "7.0", "mongod")
POSTGRES = Engine("postgresql", "18", "postgres", ("pgvector >=0.8",))
BUBBLEWRAP = Engine("bubblewrap", "0.11", "bwrap")


def why_no_mongodb() -> str:
    """Returns why the embedded MongoDB cannot run here, or an empty string if it can."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return f"there is no embedded MongoDB for {platform.system()} on {platform.machine()}"
    if " avx" not in Path("/proc/cpuinfo").read_text(encoding="utf-8", errors="replace"):
        return "MongoDB needs a processor with AVX, and this one shows none"
    return ""


def fetch(engine: Engine, cache: Path, channel: str, say: Callable[[str], None]) -> Path:
    """Installs the engine if needed, and returns its program. An install that is not marked complete is redone."""
    if program := engine.installed(cache):
        return program
    prefix = engine.prefix(cache)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.parent / ".lock"):
        for tries_left in reversed(range(_TRIES)):
            if program := engine.installed(cache):
                return program
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(engine, cache, channel, say))
            except Exception as error:  # rattler's errors share no base class
                if not tries_left:
                    raise Unavailable(
                        f"could not fetch {engine.package} {engine.series} from {channel}: {error}\n"
                        "Check the network and try again; packages that arrived whole are kept."
                    ) from error
                say(f"The download failed ({error}); trying again.")
            else:
                (prefix / _COMPLETE).touch()
    return prefix / "bin" / engine.program


async def _install(engine: Engine, cache: Path, channel: str, say: Callable[[str], None]) -> None:
    import rattler  # large, and needed once

    say(f"Looking for {engine.package} {engine.series} in {channel} ...")
    records = await rattler.solve(
        [channel],
        [f"{engine.package} {engine.series}.*", *engine.extras],
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    say(f"Fetching {len(records)} packages, {megabytes:.0f} MB, into {engine.prefix(cache)} ...")
    await rattler.install(records, engine.prefix(cache), cache_dir=cache / "packages", show_progress=True)
