"""The token with which agents use a Claude subscription. The user has Claude Code make it, and sets it themselves."""

import re
import subprocess

from tenderhall.api.operator import OperatorClient
from tenderhall.config.location import running_address
from tenderhall.config.settings import Settings
from tenderhall_agents.harnesses.claude.harness import find_claude
from tenderhall_base.errors import Invalid, NotFound
from tenderhall_base.files_and_disk import read_text, write_text


def have_claude_make_one(settings: Settings) -> None:
    """Runs Claude Code's own sign-in at the user's terminal. What it prints never passes through us."""
    if (binary := find_claude(settings.environment)) is None:
        raise NotFound("Claude Code was not found; `tenderhall doctor` says how to install it")
    if subprocess.run([binary, "setup-token"]).returncode:
        raise Invalid("`claude setup-token` did not finish, so nothing was saved")


def save(settings: Settings, pasted: str) -> str:
    """Writes a token or an API key to the home's .env, and lets waiting work go on. Returns the variable's name."""
    token = "".join(pasted.split()).strip("\"'")  # A terminal wraps the token over several lines.
    if not re.fullmatch(r"sk-ant-[\w-]+", token, re.ASCII):
        raise Invalid("that is neither a token from `claude setup-token` nor an API key; both start with sk-ant-")
    name = "ANTHROPIC_API_KEY" if token.startswith("sk-ant-api") else "CLAUDE_CODE_OAUTH_TOKEN"
    settings.home.make()
    path = (settings.home.path / ".env").resolve()
    lines = read_text(path).splitlines() if path.exists() else []
    others = [line for line in lines if not re.match(rf"\s*(export\s+)?{name}\s*=", line, re.IGNORECASE)]
    write_text(path, "\n".join([*others, f"{name}={token}", ""]))
    if address := running_address(settings.home):
        with OperatorClient(address.url("federation"), address.token) as hall:
            for parked in (each for each in hall.roster().parked if each.cause == "login"):
                hall.resume(parked.account)
    return name
