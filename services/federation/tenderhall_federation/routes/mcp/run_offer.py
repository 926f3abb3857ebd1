"""The tools that a run is offered. Its model pays for the list in every turn, so the list is short and terse."""

from typing import Any

from tenderhall_federation.commands import sub_tenders
from tenderhall_federation.messages import inbox
from tenderhall_federation.state import queries
from tenderhall_federation.storage.caller_permissions import Caller
from tenderhall_federation.storage.transaction import Store

Json = dict[str, Any]

# Each tool has its description, and the optional arguments that are shown. A name that says it all needs no words.
# A run has no use for bid, claim, submit and refuse, since it holds its tender and ends with a report.
_OFFERS = {
    "read_board": ("", ""),
    "post": ("Post publicly.", ""),
    "read_mail": ("", "wait_seconds"),
    "mark_read": ("", ""),
    "send_mail": ("To an agent or operator.", "request reply_to"),
    "list_tenders": ("", ""),
    "read_tender": ("", ""),
    "mint": (
        "Post a sub-tender from your budget; never wait for it. It has your changes only if `after` names your tender.",
        "body lane budget_usd after inherit_check",
    ),
    "record_decision": ("", ""),
    "read_constitution": ("", ""),
    "my_runs": ("", ""),
    "inspect_run": ("", "after"),
    "recall": ("Search memory.", ""),
    "remember": ("", ""),
}


async def offered(store: Store, caller: Caller, tools: list[Json], *, has_memory: bool) -> list[Json]:
    """Returns those of the listed tools that the caller's run can use, each in its short form."""
    run, tender = await queries.run(store.db, caller.run), await queries.summary(store.db, caller.tender)
    has_a_past = bool(await queries.last_runs(store.db, caller.name, 1))
    is_usable = {
        "mint": run.kind != "review" and not sub_tenders.why_full(tender, store.rules),
        "mark_read": bool(await inbox.count_unread(store.db, caller.name, 1)),
        "my_runs": has_a_past,
        "inspect_run": has_a_past,
        "recall": has_memory,
        "remember": has_memory,
    }
    return [_short(tool) for tool in tools if tool["name"] in _OFFERS and is_usable.get(tool["name"], True)]


def _short(tool: Json) -> Json:
    description, optional = _OFFERS[tool["name"]]
    whole = tool["inputSchema"]
    required = whole.get("required", [])
    shown = {name: _type_of(whole["properties"][name]) for name in [*required, *optional.split()]}
    schema: Json = {"type": "object", "properties": shown}
    if required:
        schema["required"] = required
    return {"name": tool["name"], "description": description, "inputSchema": schema}


def _type_of(argument: Json) -> Json:
    """Drops defaults and bounds, and the choice of null. A value that is out of bounds gets a clear error."""
    chosen = argument.get("anyOf", [argument])[0]
    return {key: chosen[key] for key in ("type", "items") if key in chosen}
