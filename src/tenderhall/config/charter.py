"""The home's own copy of the charter."""

from pathlib import Path

from tenderhall.config.home import Home
from tenderhall_base.errors import Invalid
from tenderhall_base.files_and_disk import read_text, write_text
from tenderhall_constitution import charter_file, charter_text
from tenderhall_constitution.charter_schema import Charter


def own_copy(home: Home, *, must_exist: bool = True) -> Path:
    """Returns the charter's path. Only a new home gets the shipped one, so that a lost file lifts no limits."""
    if not home.charter.parent.exists():
        home.make()
        write_text(home.charter, read_text(charter_file.SHIPPED))
    if must_exist and not home.charter.exists():
        raise Invalid(f"{home.charter} is missing; restore it, or remove its folder to start from the shipped charter")
    return home.charter


def is_rendered(path: Path, charter: Charter) -> bool:
    document = path.with_name(charter_text.DOCUMENT_NAME)
    return document.exists() and read_text(document) == charter_text.document(charter)


def render(path: Path) -> Charter:
    """Loads the charter, and writes CONSTITUTION.md beside it unless that is up to date."""
    charter = charter_file.load(path)
    if not is_rendered(path, charter):
        write_text(path.with_name(charter_text.DOCUMENT_NAME), charter_text.document(charter))
    return charter
