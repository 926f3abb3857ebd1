"""The folder that holds one hall: its data, secrets, agents and logs."""

import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError

from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.files import read_text, write_text
from tenderhall_base.stores import versions
from tenderhall_base.text import SECRET_PREFIX, new_secret
from tenderhall_base.wire.common import describe

FORMAT_VERSION = 1

Stored = TypeVar("Stored", bound=BaseModel)


class Secrets(BaseModel):
    format: int
    hall: str
    operator_token: str = Field(repr=False)
    runner_token: str = Field(repr=False)
    provenance_token: str = Field(repr=False)
    mongo_key: str = Field(repr=False)
    mongo_passwords: dict[str, str] = Field(repr=False)

    def derived(self, purpose: str) -> str:
        """A further secret, which needs no change to a file that exists."""
        return SECRET_PREFIX + hmac.new(self.mongo_key.encode(), purpose.encode(), "sha256").hexdigest()[:48]


class Address(BaseModel):
    """Where the hall was last started, and with which operator's token."""

    host: str
    ports: dict[str, int]
    token: str = Field(repr=False)
    has_chat: bool = False
    is_compose: bool = False

    def url(self, service: str) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.ports[service]}"


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def agents(self) -> Path:
        return self.path / "agents"

    @property
    def charter(self) -> Path:
        return self.path / "constitution" / "council-config.json"

    @property
    def chat(self) -> Path:
        return self.path / "chat"

    @property
    def journal(self) -> Path:
        return self.chat / "journal.json"

    @property
    def inbox(self) -> Path:
        return self.path / "inbox.md"

    @property
    def conversation(self) -> Path:
        return self.path / "conversation.md"

    @property
    def compose(self) -> Path:
        return self.path / "compose"

    @property
    def council(self) -> Path:
        return self.path / "council"

    @property
    def spool(self) -> Path:
        return self.path / "spool"

    @property
    def work(self) -> Path:
        return self.path / "work"

    def log(self, part: str) -> Path:
        return self.path / "logs" / f"{part}.log"

    def require_readable(self) -> None:
        """The home's format stands for its layout, and for the engines' files in it."""
        versions.require_readable_file(self.path / "secrets.json", FORMAT_VERSION)

    def make(self) -> None:
        self.require_readable()
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in ("logs", "run"):
                (self.path / folder).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise Invalid(f"cannot use {self.path} as the home ({error.strerror}); set TENDERHALL_HOME") from error

    def secrets(self) -> Secrets | None:
        self.require_readable()
        path = self.path / "secrets.json"
        try:
            return _read(path, Secrets)
        except ValidationError as error:
            raise HallError(
                f"{path} is damaged ({describe(error)}); put back a copy of it, or restore a backup into a new home"
            ) from None

    def create_secrets(self) -> Secrets:
        made = Secrets(
            format=FORMAT_VERSION,
            hall=secrets.token_hex(6),
            operator_token=new_secret(),
            runner_token=new_secret(),
            provenance_token=new_secret(),
            mongo_key=secrets.token_hex(32),
            mongo_passwords={user: new_secret() for user in ("root", "federation", "provenance")},
        )
        write_text(self.path / "secrets.json", made.model_dump_json(indent=2))
        return made

    def address(self) -> Address | None:
        try:
            return _read(self.path / "run" / "address.json", Address)
        except (ValidationError, Invalid):
            return None  # the next start writes it anew

    def remember(self, address: Address) -> None:
        write_text(self.path / "run" / "address.json", address.model_dump_json(indent=2))


def _read(path: Path, model: type[Stored]) -> Stored | None:
    return model.model_validate_json(read_text(path)) if path.exists() else None
