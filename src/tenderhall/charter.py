"""The home's own copy of the charter."""

from pathlib import Path

from tenderhall.home import Home
from tenderhall_base.files import read_text, write_text
from tenderhall_constitution import loading, rendering
from tenderhall_constitution.charter import Charter


def own_copy(home: Home) -> Path:
    """Made from the shipped one if the home has none yet."""
    if not home.charter.exists():
        home.make()
        write_text(home.charter, read_text(loading.SHIPPED))
    return home.charter


def is_rendered(path: Path, charter: Charter) -> bool:
    document = path.with_name(rendering.DOCUMENT_NAME)
    return document.exists() and read_text(document) == rendering.document(charter)


def render(path: Path) -> Charter:
    """Writes CONSTITUTION.md beside the file, unless that is as it should be."""
    charter = loading.load(path)
    if not is_rendered(path, charter):
        write_text(path.with_name(rendering.DOCUMENT_NAME), rendering.document(charter))
    return charter
