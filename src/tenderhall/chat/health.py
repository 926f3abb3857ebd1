"""Chat's health, which it reports in a file because it opens no port."""

from pydantic import BaseModel, ValidationError

from tenderhall.config.home import Home
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text, write_text

STARTING = "it is starting"


class _Health(BaseModel):
    pid: int
    problems: list[str]


def write(home: Home, pid: int, problems: list[str]) -> None:
    write_text(home.chat / "health.json", _Health(pid=pid, problems=problems).model_dump_json())


def problems_of(home: Home, pid: int) -> list[str]:
    try:
        health = _Health.model_validate_json(read_text(home.chat / "health.json"))
    except (Invalid, ValidationError):
        return [STARTING]
    return health.problems if health.pid == pid else [STARTING]
