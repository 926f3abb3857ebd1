"""Reading files as people save them, and writing files that survive a crash."""

import codecs
import os
import tempfile
from pathlib import Path

from tenderhall_base.errors import Invalid


def read_text(path: Path) -> str:
    try:
        return decoded(path.read_bytes(), str(path))
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from error


def decoded(raw: bytes, path: str) -> str:
    """UTF-8 with or without a BOM, or UTF-16 with one; any line ending."""
    try:
        is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Invalid(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from error
    if "\x00" in text:
        raise Invalid(f"{path} holds NUL bytes; save it as UTF-8 text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_text(path: Path, text: str) -> None:
    """Replace the file whole or not at all. Only its owner can read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, scratch = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    with os.fdopen(descriptor, "w", encoding="utf-8") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(descriptor)
    Path(scratch).replace(path)
