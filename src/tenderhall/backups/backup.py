"""The backup of a running hall. Federation's snapshot is taken last, so that no store is ahead of its event log."""

import contextlib
import itertools
import re
from collections.abc import Generator, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

from tenderhall.backups import archive, home_files
from tenderhall.backups.archive import Manifest
from tenderhall.backups.stores import FEDERATION, MEMORY, PROVENANCE, Stores
from tenderhall.config.home import Home
from tenderhall.config.location import Location
from tenderhall_base.errors import Conflict, HallError, Invalid, Unavailable
from tenderhall_base.stores.dumps import Decoder
from tenderhall_base.text import timestamp
from tenderhall_base.wire.operations.backups import PREFIX


class Summary(BaseModel):
    file: str
    bytes: int
    hall: str
    taken: str
    events: int
    tenders: int
    posts: int
    has_memory: bool
    home_files: int
    warnings: list[str] = []

    @classmethod
    def of(cls, path: Path, manifest: Manifest) -> "Summary":
        rows = manifest.stores[FEDERATION].rows
        return cls(
            file=str(path.absolute()),
            bytes=path.stat().st_size,
            hall=manifest.hall,
            taken=manifest.taken,
            has_memory=MEMORY in manifest.stores,
            home_files=len(manifest.sha256) - len(manifest.stores),
            **{name: rows.get(name, 0) for name in ("events", "tenders", "posts")},
        )


class Taken(Summary):
    removed: list[str] = []


def take(home: Home, location: Location, given: Path | str, *, keep: int = 0, without_memory: bool = False) -> Taken:
    """Writes a backup to a file, or into a folder. With `keep`, only that many of this hall's backups stay there."""
    path = Path(given)
    stores = Stores.at(location)
    if stores.state.restore:
        raise Conflict("this hall holds an unfinished restore; run `tenderhall restore` again first")
    stem, is_folder = f"tenderhall-{stores.state.hall}-", bool(keep) or str(given).endswith("/") or path.is_dir()
    if is_folder and path.exists() and not path.is_dir():
        raise Invalid(f"--keep, BACKUP_DIR or a final slash needs a folder, and {path} is a file")
    path = path / f"{stem}{datetime.now(UTC):%Y%m%d-%H%M%S}.zip" if is_folder else path
    if any(path.resolve().is_relative_to(folder.resolve()) for folder in home_files.folders(home)):
        raise Invalid(f"{path} is in a folder that is itself backed up; name another")
    earlier, warnings = _replaceable(path, stores.state.hall), list[str]()
    with archive.writing(path) as writer:
        manifest = _write(writer, home, stores, stores.state.has_memory and not without_memory, warnings)
        if earlier and earlier.stores[FEDERATION].event > manifest.stores[FEDERATION].event:
            raise Conflict(f"{path} holds more of this hall's history than the hall does, so it was not replaced")
    removed = _rotate(path, stem, keep, manifest, warnings) if keep else []
    return Taken(**dict(Summary.of(path, manifest)) | {"warnings": warnings}, removed=list(map(str, removed)))


def _replaceable(path: Path, hall: str) -> Manifest | None:
    """Returns the manifest of the file to be replaced. Typing `backup` for `restore` must not cost the only copy."""
    if not path.exists():
        return None
    with contextlib.suppress(Invalid), archive.reading(path) as earlier:
        if earlier.manifest.hall == hall:
            return earlier.manifest
    raise Conflict(f"{path} exists, and is no backup of this hall; name another file")


def _write(writer: archive.Writer, home: Home, stores: Stores, with_memory: bool, warnings: list[str]) -> Manifest:
    later = [MEMORY, FEDERATION] if with_memory else [FEDERATION]
    decoders = {store: Decoder() for store in (PROVENANCE, *later)}
    with contextlib.ExitStack() as stack:
        writer.add(archive.member_of(PROVENANCE), _begin(stack, stores, PROVENANCE, decoders[PROVENANCE]))
        # Memory's snapshot is taken just before federation's. It is read last, since it does not expire.
        chunks = {store: _begin(stack, stores, store, decoders[store]) for store in later}
        taken = timestamp()
        for store in reversed(later):
            writer.add(archive.member_of(store), chunks[store])
    contents = {store: decoder.contents() for store, decoder in decoders.items()}
    for store in (store for store, each in contents.items() if each.event > contents[FEDERATION].event):
        warnings.append(f"{store} has events that federation's log has lost; see `tenderhall audit verify`")
    executable = []
    if stores.live_in(home):
        executable = home_files.save(home, stores.location.token, writer, warnings.append)
    else:
        warnings.append(f"{home.path} is not this hall's home, so its agents, charter and voices are left out")
    manifest = Manifest(
        format=archive.FORMAT_VERSION,
        release=version("tenderhall"),
        hall=stores.state.hall,
        taken=taken,
        stores=contents,
        executable=executable,
        sha256=writer.sha256,
    )
    writer.seal(manifest)
    return manifest


def _begin(stack: contextlib.ExitStack, stores: Stores, store: str, decoder: Decoder) -> Iterator[bytes]:
    """Starts a store's dump, and returns its chunks once the store has taken its snapshot."""
    first = []
    chunks = stack.enter_context(contextlib.closing(_stream(stores, store, decoder)))
    while decoder.opening is None:
        first.append(next(chunks))
    return itertools.chain(first, chunks)


def _stream(stores: Stores, store: str, decoder: Decoder) -> Generator[bytes, None, None]:
    try:
        with stores[store].streaming(f"{PREFIX}/dump") as response:
            for chunk in response.iter_bytes():
                decoder.feed(chunk)
                yield chunk
        decoder.contents()
    except HallError as error:
        advice = "; --without-memory leaves it out" if store == MEMORY else ""
        raise Unavailable(f"no backup was written, since {store} could not be read: {error}{advice}") from error


def _rotate(newest: Path, stem: str, keep: int, manifest: Manifest, warnings: list[str]) -> list[Path]:
    """Removes this hall's oldest backups, except any that holds what the newest lacks. Returns those removed."""
    pattern, removed = re.compile(rf"{stem}\d{{8}}-\d{{6}}\.zip"), []
    others = sorted(each for each in newest.parent.iterdir() if pattern.fullmatch(each.name) and each != newest)
    for path in others[::-1][keep - 1 :]:
        try:
            with archive.reading(path) as old:
                stores = old.manifest.stores
        except Invalid as error:
            warnings.append(f"{error}; it was not removed")
            continue
        if stores[FEDERATION].event > manifest.stores[FEDERATION].event or stores.keys() - manifest.stores.keys():
            warnings.append(f"{path} holds events or memories that the new backup lacks; it was not removed")
        else:
            path.unlink()
            removed.append(path)
    return removed
