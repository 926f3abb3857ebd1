"""A goal's plan as its page shows it: each step with its place in the graph, and with its tender once it has one."""

import asyncio
from dataclasses import dataclass

from tenderhall_base.stores.mongo import Database
from tenderhall_base.wire.plans import Step, stages
from tenderhall_base.wire.tenders import TenderSummary
from tenderhall_federation.state import goals
from tenderhall_federation.state.goals import Progress
from tenderhall_federation.web import graph_layout
from tenderhall_federation.web.graph_layout import Drawing


@dataclass(frozen=True)
class PlanGraph:
    steps: list[tuple[Step, TenderSummary | None]]
    drawing: Drawing
    progress: Progress


async def of(db: Database, goal: TenderSummary) -> PlanGraph | None:
    if not (goal.plan and goal.plan.steps):
        return None
    progress, steps = await goals.progress(db, goal), [step for stage in stages(goal.plan.steps) for step in stage]
    by_id = {each.id: each for each in progress.tenders}
    arrows = [(str(earlier), str(step.number)) for step in steps for earlier in set(step.after)]
    drawing = await asyncio.to_thread(graph_layout.in_layers, [str(step.number) for step in steps], arrows)
    return PlanGraph(
        [(step, by_id.get(goal.plan.tenders.get(str(step.number), ""))) for step in steps], drawing, progress
    )
