"""The short facts that are shown beside a memory's text."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenderhall_base.wire.memory.memories import Memory


def facts_of(memory: "Memory") -> list[str]:
    state = "" if memory.state == "active" else memory.state
    facts = [
        memory.kind,
        f"{memory.at:%Y-%m-%d}",
        memory.tender,
        "shared" if memory.shared else "",
        "verified" if memory.verified else "",
        "core" if memory.core else "",
        f"utility {memory.q:.2f} after {memory.recalls} run(s)" if memory.recalls else "",
        state + (f" by {memory.replaced_by}" if memory.replaced_by else ""),
    ]
    return list(filter(None, facts))
