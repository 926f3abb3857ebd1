"""A memory in words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenderhall_base.wire.memory.memories import Memory


def facts_of(memory: "Memory") -> list[str]:
    facts = [
        memory.kind,
        f"{memory.at:%Y-%m-%d}",
        memory.tender,
        "shared" * memory.shared,
        "verified" * memory.verified,
        "core" * memory.core,
        f"utility {memory.q:.2f} after {memory.recalls} run(s)" * bool(memory.recalls),
        memory.state * (memory.state != "active") + (f" by {memory.replaced_by}" if memory.replaced_by else ""),
    ]
    return list(filter(None, facts))
