"""`python -m tenderhall.chat`: chat by itself, for the hall that the settings name."""

import signal
import sys

from tenderhall.chat import app, config
from tenderhall.config import settings
from tenderhall.config.location import locate
from tenderhall_base import logs, redaction
from tenderhall_base.errors import HallError, Invalid


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        loaded = settings.load()
        logs.begin("chat", redaction.secrets_in(loaded.environment))
        if not config.is_wanted(loaded):
            raise Invalid("chat is off; set TRANSPORT to local, discord, telegram or email, or set NOTIFY_URLS")
        app.serve(config.of(loaded, locate(loaded)))
    except HallError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
