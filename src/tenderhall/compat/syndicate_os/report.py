"""The report of an import: its counts, and all that it skipped or changed."""

from pydantic import BaseModel

from tenderhall_base.text import clean


class Tally(BaseModel):
    imported: int = 0
    known: int = 0


class Remark(BaseModel):
    where: str
    why: str


class Report(BaseModel):
    counts: dict[str, Tally] = {}
    skipped: list[Remark] = []
    changed: list[Remark] = []

    def tally(self, kind: str) -> Tally:
        return self.counts.setdefault(kind, Tally())

    def skip(self, where: str, why: str) -> None:
        self.skipped.append(Remark(where=clean(where), why=clean(why)))

    def note(self, where: str, why: str) -> None:
        self.changed.append(Remark(where=clean(where), why=clean(why)))
