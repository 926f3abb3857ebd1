"""The graph's nodes. A node's PROV-O classes follow from its kind, so even a mere mention is correctly typed."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tenderhall_base.wire.common import OPERATOR

Value = str | int | float | bool

_ENTITY, _ACTIVITY = "prov:Entity", "prov:Activity"
CLASSES: dict[str, tuple[str, ...]] = {
    "agent": ("prov:Agent",),
    "association": ("prov:Association",),
    "tender": (_ENTITY, "prov:Plan", "th:Tender"),
    "charter": (_ENTITY, "prov:Plan", "th:Charter"),
    **{
        kind: (_ENTITY, f"th:{kind.title()}")
        for kind in (
            "bid", "decision", "prompt", "memory", "mail", "commit", "file", "verdict", "refusal", "outcome", "credit",
            "observation", "category", "description", "relation", "finding", "hindsight",
        )
    },
    "entity": (_ENTITY,),
    **{
        kind: (_ACTIVITY, f"th:{kind.title()}")
        for kind in ("award", "run", "ruling", "approval", "override", "check", "review", "sleep", "council")
    },
    "call": (_ACTIVITY, "th:Ruling", "th:ToolCall"),
}  # fmt: skip

_PREFIXES = {"agent": "maker_", "category": "category_"}  # These are syndicate-os's prefixes.
_PREFIXES |= dict.fromkeys(("tender", "decision", "memory", "mail", "approval", "entity", "council"), "")


class Prov:
    USED, GENERATED_BY, DERIVED_FROM = "prov:used", "prov:wasGeneratedBy", "prov:wasDerivedFrom"
    INFORMED_BY, INFLUENCED_BY, ATTRIBUTED_TO = "prov:wasInformedBy", "prov:wasInfluencedBy", "prov:wasAttributedTo"


# These relations lead from an effect to its cause.
CAUSAL = (Prov.USED, Prov.GENERATED_BY, Prov.DERIVED_FROM, Prov.INFORMED_BY, Prov.INFLUENCED_BY)


class Ref(NamedTuple):
    kind: str
    name: str

    @classmethod
    def of(cls, key: str) -> "Ref":
        kind, _, name = key.partition(":")
        return cls(kind, name)

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def id(self) -> str:
        """Returns the id that the routes show."""
        return _PREFIXES.get(self.kind, f"{self.kind}:") + self.name

    @property
    def classes(self) -> tuple[str, ...]:
        if self.kind == "agent":
            return *CLASSES["agent"], "prov:Person" if self.name == OPERATOR else "prov:SoftwareAgent"
        return CLASSES[self.kind]


@dataclass
class Node:
    """A node. Its links and values only accumulate, so the graph is the same however its events were batched."""

    ref: Ref
    links: dict[tuple[str, str], None] = field(default_factory=dict)  # This is an ordered set of (predicate, key).
    values: dict[tuple[str, Value], None] = field(default_factory=dict)
    index: dict[str, Any] = field(default_factory=dict)  # The routes use these. They are not part of the graph.

    def link(self, predicate: str, *targets: Ref | None) -> "Node":
        self.links |= dict.fromkeys((predicate, target.key) for target in targets if target and target != self.ref)
        return self

    def say(self, predicate: str, *values: Value | None) -> "Node":
        for value in values:
            if value is not None and not isinstance(value, Value):
                raise TypeError(f"{predicate} cannot be {type(value).__name__}")
            if value is not None and value != "":
                self.values[predicate, value] = None
        return self

    def copy_from(self, data: object, *fields: str) -> "Node":
        for name in fields:
            first, *rest = name.split("_")
            self.say(f"th:{first}{''.join(word.title() for word in rest)}", getattr(data, name))
        return self


class Facts(dict[str, Node]):
    """Nodes by their keys."""

    def node(self, ref: Ref) -> Node:
        if ref.key not in self:
            self[ref.key] = Node(ref)
            if ref.kind in ("agent", "commit", "memory", "mail", "entity", "category", "charter"):
                self[ref.key].say("rdfs:label", ref.name)
        return self[ref.key]

    def take(self, node: Node) -> None:
        """Merges a node in, and adds each node that it links to."""
        own = self.node(node.ref)
        own.links |= node.links
        own.values |= node.values
        own.index |= node.index
        for _, target in node.links:
            self.node(Ref.of(target))
