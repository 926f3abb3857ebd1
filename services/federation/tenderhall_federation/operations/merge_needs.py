"""The needs of work that has not landed: conflicts that wait for a word, merges that are stuck, and what is ready."""

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import clip, headline
from tenderhall_base.wire.merges import Landing
from tenderhall_base.wire.operations.status import Need
from tenderhall_base.wire.verdicts import Listed

_DETAIL = 2_000
_WAITING = [{"landing.state": {"$in": ["ready", "stuck"]}}, {"landing.state": "conflict", "landing.resolve": False}]


async def listing(db: Database) -> list[Need]:
    """All that is ready in one project is one need, and so is all that is stuck there for one reason."""
    groups: dict[tuple[str, ...], list[Doc]] = {}
    for doc in await db["tenders"].find({"$or": _WAITING}, [("number", 1)], only=["title", "project", "landing"]):
        state, reason = doc["landing"]["state"], doc["landing"]["reason"]
        alone = doc["_id"] if state == "conflict" else ""
        groups.setdefault((state, doc.get("project", ""), reason, alone), []).append(doc)
    needs = [_need(docs) for docs in reversed(groups.values())]
    return sorted(needs, key=lambda need: need.kind == "ready")


def _need(docs: list[Doc]) -> Need:
    first, names = docs[0], [doc["_id"] for doc in docs]
    landing, name, project = Landing.model_validate(first["landing"]), first["_id"], first.get("project", "")
    title, detail = headline(first["title"], 200), clip(landing.reason, _DETAIL)
    command = f"tenderhall tender merge {' '.join(names)}"
    if landing.state == "conflict":
        detail, command = f"{detail}\n{landing.price}", f"{command} --resolve"
    elif landing.state == "stuck" and names[1:]:
        detail += f"\nThis also holds {Listed.of(names[1:])}."
    elif landing.state == "ready":
        detail = f"Ready to land: {Listed.of(names)}."
        if names[1:]:
            title = f"{len(names)} tenders are ready to land"
            if project:
                name, command = project, f"tenderhall tender merge --all --project {project}"
    told = {"title": title, "detail": detail, "command": command, "since": landing.since, "tenders": names}
    keys = [f"{landing.state}/{doc['_id']}/{doc['landing']['since']}" for doc in docs]
    tender = "" if landing.state == "ready" and names[1:] else first["_id"]
    return Need.model_validate(
        {"kind": landing.state, "id": name, "key": keys[0], "parts": keys, "tender": tender, "action": "merge"} | told
    )
