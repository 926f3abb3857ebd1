"""The entry point of a hall's processes: `python -m tenderhall.hall.main NAME`, with its config on stdin."""

import atexit
import gc
import json
import signal
import sys
import threading

from pydantic import TypeAdapter

from tenderhall_base import logs
from tenderhall_base.processes import DRAIN_SIGNAL
from tenderhall_base.redaction import secrets_in


def main(part: str, config: bytes) -> None:
    """Runs one part. The imports are local, so that each process loads only its own code."""
    gc.set_threshold(50_000)  # otherwise garbage collection keeps interrupting the imports
    atexit.register(gc.freeze)
    logs.begin(part, secrets_in(json.loads(config)))
    if part == "federation":
        from tenderhall_base.http.server import serve
        from tenderhall_federation import app
        from tenderhall_federation import config as settings

        federation = TypeAdapter(settings.Config).validate_json(config)
        serve(app.create_app(federation), federation.host, federation.port, federation.explorer_port)
    elif part == "provenance":
        from tenderhall_base.http.server import serve
        from tenderhall_provenance.app import create_app
        from tenderhall_provenance.config import Config

        provenance = TypeAdapter(Config).validate_json(config)
        serve(create_app(provenance), provenance.host, provenance.port)
    elif part == "memory-core":
        from tenderhall_base.http.server import serve
        from tenderhall_memory_core import app as core_app
        from tenderhall_memory_core.config import Config as CoreConfig

        core = TypeAdapter(CoreConfig).validate_json(config)
        serve(core_app.create_app(core), core.host, core.port)
    elif part == "memory-search":
        from tenderhall_base.http.server import serve
        from tenderhall_memory_search import app as search_app
        from tenderhall_memory_search.config import Config as SearchConfig

        search = TypeAdapter(SearchConfig).validate_json(config)
        serve(search_app.create_app(search), search.host, search.port)
    elif part == "runner":
        from tenderhall.hall.runner_config import with_saved_keys
        from tenderhall_agents.config import Config as RunnerConfig
        from tenderhall_agents.runner import Runner

        runner = Runner(TypeAdapter(RunnerConfig).validate_json(config), stop_signal(), with_saved_keys)
        runner.serve(_set_by(DRAIN_SIGNAL))
    elif part == "chat":
        from tenderhall.chat import app as chat
        from tenderhall.chat.config import Config as ChatConfig

        chat.serve(TypeAdapter(ChatConfig).validate_json(config))
    else:
        from tenderhall.hall.part_configs import Plan
        from tenderhall.hall.supervisor import Supervisor

        sys.exit(Supervisor(Plan.model_validate_json(config), stop_signal(), _set_by(DRAIN_SIGNAL)).run())


def stop_signal() -> threading.Event:
    return _set_by(signal.SIGTERM, signal.SIGINT)


def _set_by(*signals: int) -> threading.Event:
    event = threading.Event()
    for number in signals:
        # A new thread sets the event, since the handler may interrupt the main thread while that holds its lock.
        signal.signal(number, lambda *_: threading.Thread(target=event.set).start())
    return event


if __name__ == "__main__":
    main(sys.argv[1], sys.stdin.buffer.read())
