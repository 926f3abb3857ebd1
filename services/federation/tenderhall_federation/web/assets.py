"""Styles and scripts, under a path that changes with their content, so that browsers can keep them."""

import hashlib
from pathlib import Path

from fastapi import APIRouter, Response

from tenderhall_base.errors import NotFound

router = APIRouter()

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    path.name: (path.read_bytes(), _MEDIA_TYPES[path.suffix])
    for path in sorted((Path(__file__).parent / "static").iterdir())
    if path.suffix in _MEDIA_TYPES
}
VERSION = hashlib.sha256(b"".join(content for content, _ in _FILES.values())).hexdigest()[:12]


@router.get("/ui/static/{version}/{name}")
async def read_asset(version: str, name: str) -> Response:
    if name not in _FILES:
        raise NotFound("there is no such file")
    content, media_type = _FILES[name]
    keeping = "max-age=31536000, immutable" if version == VERSION else "no-store"
    return Response(content, 200, {"Cache-Control": keeping, "X-Content-Type-Options": "nosniff"}, media_type)
