"""The folder that holds one hall: its data, secrets, agents and logs."""

import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError

from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.files import read_text, write_text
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
    def work(self) -> Path:
        return self.path / "work"

    def log(self, part: str) -> Path:
        return self.path / "logs" / f"{part}.log"

    def make(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in ("logs", "run"):
                (self.path / folder).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise Invalid(f"cannot use {self.path} as the home ({error.strerror}); set TENDERHALL_HOME") from error

    def secrets(self) -> Secrets | None:
        path = self.path / "secrets.json"
        try:
            found = _read(path, Secrets)
        except ValidationError as error:
            raise HallError(f"{path} is damaged ({describe(error)}); restore it from a backup") from None
        if found and found.format > FORMAT_VERSION:
            raise HallError(f"{self.path} has format {found.format}, from a newer release; upgrade Tenderhall")
        return found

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
