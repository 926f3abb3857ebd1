"""The start of one part of a hall as a detached process, with its mark and its log."""

import contextlib
import os
import re
import subprocess
import sys

from tenderhall.config import hall_parts
from tenderhall.config.home import Home
from tenderhall.hall import log_rotation

_INHERITED = ("PATH", "HOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "TMPDIR", "TZ")
# memory-core fetches a model that `up` could not, and chat sends notifications.
_FOR_FETCHING = re.compile(r"HF_ENDPOINT|HF_HUB_\w+|HTTPS_PROXY|NO_PROXY", re.IGNORECASE)


def python_part(part: str) -> list[str]:
    return [sys.executable, "-P", "-X", "utf8", "-m", "tenderhall.hall.main", part]


def spawn(home: Home, part: str, argv: list[str], config: bytes = b"") -> subprocess.Popen[bytes]:
    log = home.log(part)
    log_rotation.rotate_if_large(log)
    is_fetching = part in (hall_parts.SUPERVISOR, "memory-core", "chat")
    inherited = {k: v for k, v in os.environ.items() if k in _INHERITED or (is_fetching and _FOR_FETCHING.fullmatch(k))}
    with log.open("ab") as output:
        process = subprocess.Popen(
            argv,
            cwd=home.path,
            # MongoDB will not start under a locale that is not installed.
            env={**inherited, "LC_ALL": "C", **hall_parts.mark(home, part)},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    assert process.stdin
    with contextlib.suppress(BrokenPipeError), process.stdin:  # if it died at once, its log says why
        process.stdin.write(config)
    return process
