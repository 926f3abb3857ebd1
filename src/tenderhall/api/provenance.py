"""The calls to the provenance service."""

from tenderhall.config import settings
from tenderhall.config.location import locate
from tenderhall_base.http.client import Connection

_PATIENCE = 3_600  # an audit or a rebuild reads every record


def connect() -> Connection:
    location = locate(settings.load())
    return Connection(location.provenance_url, location.token, retry=False, patience=_PATIENCE)
