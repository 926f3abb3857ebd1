"""Records from syndicate-os, on their way into a hall."""

from typing import Annotated, Literal

from pydantic import Field

from tenderhall_base.wire.common import Count, Line, Model, Name, Text
from tenderhall_base.wire.ledger import CreditKind
from tenderhall_base.wire.memory.memories import Moment
from tenderhall_base.wire.provenance import NewDecision, NewEntity, NewRelation

SOURCE = "syndicate-os"
NOBODY = "?"  # syndicate-os uses this name for whoever gave none.
MAX_RECORDS, MAX_OUTCOMES = 200, 20

Amount = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False)]


class Record(Model):
    key: Name = Field(description="The same whenever this record is read, so that it is taken once.")
    at: Moment


class OldTender(Record):
    kind: Literal["tenders"] = "tenders"
    id: Name
    title: Line
    lane: Name
    item: Text
    acceptance: Text
    created_by: Name
    status: Literal["minted", "claimed", "awarded", "closed"]
    claimed_by: Name
    awarded_to: Name
    closed_by: Name
    evidence: Text
    updated: Moment
    outcomes: Annotated[list[Name], Field(max_length=MAX_OUTCOMES, description="Their keys, the newest last.")] = []


class OldOutcome(Record):
    """An outcome whose tender is lost."""

    kind: Literal["outcomes"] = "outcomes"
    tender: Name
    agent: Name
    evidence: Text


class OldMessage(Record):
    id: Name
    sender: Name
    to: Name
    message: Text
    mission_id: Line


class OldPost(OldMessage):
    kind: Literal["posts"] = "posts"
    tags: Annotated[list[Name], Field(max_length=50)]
    reply_to: Line


class OldMail(OldMessage):
    kind: Literal["mail"] = "mail"
    read: bool


class OldAck(Record):
    kind: Literal["acks"] = "acks"
    agent: Name
    mission_id: Line


class OldEdge(Record):
    kind: Literal["edges"] = "edges"
    source: Line
    target: Line
    label: Line


class OldBalance(Record):
    kind: Literal["balances"] = "balances"
    agent: Name
    totals: dict[CreditKind, Amount]
    events: Count


class OldDecision(Record):
    kind: Literal["decisions"] = "decisions"
    id: Name
    decision: NewDecision


class OldEntity(Record):
    kind: Literal["entities"] = "entities"
    entity: NewEntity


class OldRelation(Record):
    kind: Literal["relations"] = "relations"
    relation: NewRelation


Old = OldTender | OldOutcome | OldPost | OldMail | OldAck | OldEdge | OldBalance | OldDecision | OldEntity | OldRelation


class Batch(Model):
    records: Annotated[list[Annotated[Old, Field(discriminator="kind")]], Field(max_length=MAX_RECORDS)]
    highest_tender: Annotated[int, Field(ge=0, lt=10**9, description="Tenders that must be renumbered come after it.")]


class Result(Model):
    state: Literal["imported", "known", "skipped"] = "imported"
    note: str = ""


class Results(Model):
    results: list[Result]


def tender_number(tender_id: str) -> int:
    """Returns the number in a tender's id, or 0 for an id that a hall could not have given."""
    digits = tender_id.removeprefix("TENDER-")
    is_usual = digits != tender_id and digits.isascii() and digits.isdigit() and len(digits) < 10
    return int(digits) if is_usual and not digits.startswith("0") else 0
