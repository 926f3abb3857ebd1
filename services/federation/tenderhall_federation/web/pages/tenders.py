"""The market, the mint form, and one tender with its runs."""

import asyncio
from typing import Literal

from fastapi import Response

from tenderhall_base.stores.mongo import Doc
from tenderhall_base.wire.common import Name
from tenderhall_base.wire.gates import Approval
from tenderhall_base.wire.runs import Run
from tenderhall_base.wire.tenders import Status, Tender
from tenderhall_federation.council import start_and_stop
from tenderhall_federation.identity import roster
from tenderhall_federation.routes.dependencies import After, Cursor
from tenderhall_federation.runners import transcripts
from tenderhall_federation.state import projects, queries
from tenderhall_federation.storage import files, search_index, totals
from tenderhall_federation.web import diffs, form_suggestions, last_look, plan_graph, tender_rows, transcript_steps
from tenderhall_federation.web.layout import MOST_COUNTED, FeedState, Private, Public, Typed, View, new_router

router = new_router()

_PAGE, _OF_A_GROUP, _ENTRIES = 50, 8, 200
_STATES = list(map(Status, ("review", "blocked", "awarded", "claimed", "minted", "closed", "failed", "cancelled")))


@router.get("/ui/tenders")
async def read_market(
    view: Public,
    status: Status | Literal[""] = "",
    lane: Typed = "",
    agent: Typed = "",
    q: Typed = "",
    cursor: Cursor = None,
) -> Response:
    db = view.db
    query, gaps = await search_index.query(db, "tenders", q)
    lanes = await form_suggestions.lanes(db)
    if lane:
        query |= {"lane": {"$in": [each for each in lanes if each.casefold() == lane.strip().casefold()]}}
    is_filtered = bool(query or agent)

    def being(state: Status) -> Doc:
        """MongoDB looks the state up in an agent's index only if each branch names it."""
        held = [{"holders": agent, "status": state}, {"agent": {"$eq": agent, "$gt": ""}, "status": state}]
        return query | ({"$or": held} if agent else {"status": state})

    async def matches(state: Status) -> int:
        if is_filtered and in_all[state]:
            return await db["tenders"].count(being(state), MOST_COUNTED + 1)
        return in_all[state]

    in_all = await totals.of(db, totals.TENDERS)
    counts = dict(zip(_STATES, await asyncio.gather(*map(matches, _STATES)), strict=True))
    shown = [status] if status else [state for state in _STATES if counts[state]]
    size, start = (_PAGE, cursor) if status else (_OF_A_GROUP, None)
    pages = await asyncio.gather(*(tender_rows.page(db, being(state), size, start) for state in shown))
    return await view.page(
        "tender_list.html",
        groups=dict(zip(shown, pages, strict=True)),
        counts=counts,
        most_counted=MOST_COUNTED if is_filtered else None,
        filters={"status": status, "lane": lane, "agent": agent, "q": q},
        lanes=sorted({each.casefold(): each for each in (*lanes, lane) if each}.values()),
        agents=sorted({agent, *await roster.names(db)} - {""}),
        cursor=cursor,
        gaps=gaps,
        named=(await tender_rows.page(db, {"_id": queries.full_id(q)}, 1, None)).rows if q else [],
    )


@router.get("/ui/tenders/new")
async def mint_form(view: Private, agent: Typed = "", like: Typed = "", project: Typed = "") -> Response:
    original = await queries.summary(view.db, like) if like else None
    team = original.team if original and not original.is_team_part else None
    session = await view.db["councils"].one({"_id": team.session}) if team else None
    return await view.page(
        "new_tender.html",
        like=original,
        chosen_team=session["format"] if session else "",
        used=await form_suggestions.terms(view.db),
        agents=await form_suggestions.agents(view.hall),
        chosen=agent,
        projects=(await projects.listing(view.db)).projects,
        chosen_project=original.project if original else project,
        teams=[each for each in start_and_stop.library(view.hall.config).formats.values() if each.team],
    )


@router.get("/ui/tenders/{tender_id}")
async def read_tender(view: Public, tender_id: Name, cursor: Cursor = None) -> Response:
    tender = await view.db.read(lambda db: queries.tender(db, tender_id))
    pending = {"state": "pending", "tender": tender.id}
    asked = await view.db["approvals"].find(pending, [("stamp", 1)]) if view.is_operator else []
    runs = {run.id: run for run in tender.runs}
    return await view.page(
        "tender_detail.html",
        tender=tender,
        runs_by_id=runs,
        changes={run.id: last_look.since(run, runs) for run in tender.runs},
        notes=_notes_on_no_run(tender),
        cursor=cursor,
        plan=await plan_graph.of(view.db, tender),
        awards={award.run: award for award in tender.awards},
        approvals=[Approval.model_validate(doc) for doc in asked],
        agents=await form_suggestions.agents(view.hall),
        children=await tender_rows.page(view.db, {"_id": {"$in": tender.children}}, _PAGE, cursor),
        below_usd=await tender_rows.cost_below(view.db, tender),
        credits=await view.db["ledger"].find({"tender": tender.id}, [("stamp", 1)]),
    )


def _notes_on_no_run(tender: Tender) -> list[str]:
    """A run's card shows what that run was asked and told."""
    shown = {run.continuation.text for run in tender.runs if run.continuation}
    shown |= {text for run in tender.runs for text in run.steers}
    return [text for text in tender.guidance if text not in shown]


@router.get("/ui/runs/{run_id}/transcript")
async def read_transcript(view: Private, run_id: Name, after: After = 0) -> Response:
    found = await transcripts.read(view.hall.store, run_id, after, _ENTRIES, 0)
    state: FeedState = "more" if len(found.entries) == _ENTRIES else "open" if found.running else "done"
    last = found.entries[-1].n if found.entries else after
    told = await asyncio.to_thread(transcript_steps.of, found.entries)
    return await view.feed("transcript.html", state, last, steps=told, expired=found.expired)


@router.get("/ui/runs/{run_id}/diff")
async def read_diff(view: Private, run_id: Name) -> Response:
    run = await queries.run(view.db, run_id)
    return await _diff(view, run, run.patch, is_own=False)


@router.get("/ui/runs/{run_id}/own-diff")
async def read_own_diff(view: Private, run_id: Name) -> Response:
    run = await queries.run(view.db, run_id)
    return await _diff(view, run, run.own_patch, is_own=True)


async def _diff(view: View, run: Run, sha256: str | None, *, is_own: bool) -> Response:
    patch = (await files.content(view.db, sha256)).decode(errors="replace") if sha256 else ""
    diff = await asyncio.to_thread(diffs.of, patch)
    tests = run.proof.test_files.names if run.proof else []
    diff.files.sort(key=lambda file: file.path not in tests)  # Only a reader can tell whether they say what was meant.
    return await view.feed("diff.html", "done", 0, run=run, diff=diff, sha256=sha256, is_own=is_own)
