"""The backup file: a zip of the stores' dumps and the home's files, with a manifest of their checksums."""

import contextlib
import hashlib
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from pydantic import BaseModel, ValidationError

from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.wire.operations.backups import Contents

FORMAT_VERSION = 1
CHUNK_BYTES = 2**20

_MANIFEST = "manifest.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError, OSError)


class _Versioned(BaseModel):
    format: int
    release: str


class Manifest(_Versioned):
    hall: str
    taken: str
    stores: dict[str, Contents]
    executable: list[str]
    sha256: dict[str, str]


def member_of(store: str) -> str:
    return f"{store}.bson"


class Writer:
    def __init__(self, stream: IO[bytes]) -> None:
        self.zip = zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self.sha256: dict[str, str] = {}

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        digest = hashlib.sha256()
        with self.zip.open(name, "w", force_zip64=True) as member:
            for chunk in chunks:
                digest.update(chunk)
                member.write(chunk)
        self.sha256[name] = digest.hexdigest()

    def seal(self, manifest: Manifest) -> None:
        self.zip.writestr(_MANIFEST, manifest.model_dump_json(indent=2))


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """Writes a backup that only its owner can read. It gets its name once it is on disk and has been read back."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".partial")
        try:
            with os.fdopen(descriptor, "wb") as stream:
                writer = Writer(stream)
                with writer.zip:
                    yield writer
                stream.flush()
                os.fsync(descriptor)
            with reading(Path(name)) as written:
                written.verify()
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
        _flush_folder(path.parent)
    except OSError as error:
        raise HallError(f"cannot write {path}: {error.strerror or error}") from error


def _flush_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Reader:
    def __init__(self, path: Path, opened: zipfile.ZipFile) -> None:
        self._path, self._zip = path, opened
        try:
            text = opened.read(_MANIFEST)
            if (found := _Versioned.model_validate_json(text)).format > FORMAT_VERSION:
                raise Invalid(f"{path} is from the newer release {found.release}; upgrade Tenderhall")
            self.manifest = Manifest.model_validate_json(text)
        except (ValidationError, *_DAMAGE) as error:
            raise Invalid(f"{path} is damaged or no backup of Tenderhall's: it has no readable manifest") from error

    def verify(self) -> None:
        for name in {*self.manifest.sha256, *map(member_of, ["federation", "provenance", *self.manifest.stores])}:
            for _ in self.chunks(name):
                pass

    def chunks(self, name: str) -> Iterator[bytes]:
        digest = hashlib.sha256()
        try:
            with self._zip.open(name) as member:
                while chunk := member.read(CHUNK_BYTES):
                    digest.update(chunk)
                    yield chunk
        except _DAMAGE as error:
            raise Invalid(f"{self._path} is damaged: {name} cannot be read ({error})") from error
        if digest.hexdigest() != self.manifest.sha256.get(name):
            raise Invalid(f"{self._path} is damaged: {name} does not match its checksum")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Reader]:
    try:
        if path.is_fifo():  # opening it would wait for its writer
            raise Invalid(f"{path} is a pipe, and a backup must be a file")
        stream = path.open("rb")
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from error
    with stream:
        try:
            opened = zipfile.ZipFile(stream)
        except _DAMAGE as error:
            raise Invalid(f"{path} is cut short, damaged, or no backup of Tenderhall's") from error
        yield Reader(path, opened)
