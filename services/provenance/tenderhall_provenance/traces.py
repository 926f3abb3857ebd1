"""Following recorded causes backwards. Each cause is reached once, by a shortest path, so the work is bounded."""

from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.wire.provenance import CausalPath, Hop, Trace, Truncation
from tenderhall_provenance import stored_graph
from tenderhall_provenance.nodes import CAUSAL

MAX_CHAINS = 200

_LATEST = ["outcome", "verdict", "run", "award"]


async def trace(db: Database, name: str, max_steps: int) -> Trace:
    """Returns the causes of a node. A tender is traced from its latest outcome, verdict, run or award."""
    start = asked = await stored_graph.find(db, name)
    if asked["_id"].startswith("tender:"):
        start = await db["nodes"].one({"tender": asked["id"], "type": {"$in": _LATEST}}, [("seq", -1)]) or asked
    paths: dict[str, list[Hop]] = {start["_id"]: []}
    frontier, is_cut = [start], False
    for _ in range(max_steps):
        reached: dict[str, tuple[Doc, str]] = {}
        for effect in frontier:
            for link in effect["links"]:
                if link["p"] in CAUSAL and link["to"] not in paths:
                    reached.setdefault(link["to"], (effect, link["p"]))
        keys = list(reached)[: MAX_CHAINS + 1 - len(paths)]
        is_cut |= len(keys) < len(reached)
        if not keys:
            break
        docs = await db["nodes"].find({"_id": {"$in": keys}}, only=["id", "label", "links"])
        found = {doc["_id"]: doc for doc in docs}
        frontier = [found[key] for key in keys if key in found]
        for cause in frontier:
            effect, relation = reached[cause["_id"]]
            told = {"from_scenario": cause["label"], "to_scenario": effect["label"]}
            hop = Hop(cause=cause["id"], to=effect["id"], relation=relation, **told)
            paths[cause["_id"]] = [hop, *paths[effect["_id"]]]
    chain: list[CausalPath | Truncation] = [_path(hops) for hops in paths.values() if hops]
    length = len(chain)
    if is_cut:
        chain.append(Truncation(max_chains=MAX_CHAINS, message=f"Only the nearest {MAX_CHAINS} causes are shown."))
    return Trace(decision_id=asked["id"], chain_length=length, chain=chain)


def _path(hops: list[Hop]) -> CausalPath:
    steps = len(hops)
    return CausalPath(
        hops=hops,
        hop_count=steps,
        weakest_link=hops[0],
        distance_band="direct" if steps == 1 else "near" if steps <= 3 else "mid-range" if steps <= 6 else "distant",
        interpretation=f"{hops[0].from_scenario} is a recorded cause, {steps} step(s) back.",
    )
