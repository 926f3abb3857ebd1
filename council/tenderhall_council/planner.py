"""The planner, which turns a request for a session into its plan."""

import math
import secrets
from collections.abc import Sequence

from tenderhall_base.errors import Invalid
from tenderhall_base.redaction import without_keys, without_long_secrets
from tenderhall_base.text import timestamp
from tenderhall_base.wire.agents.chat_models import ChatModel
from tenderhall_base.wire.council import MAX_FILES_CHARS, Channel, CouncilSession, File, NewSession, Preview, Seat
from tenderhall_constitution import roles
from tenderhall_constitution.charter_schema import Charter
from tenderhall_council import engine, hard_topics, prompt_text, turn_requests
from tenderhall_council.format_schema import Format
from tenderhall_council.library import Library, pick
from tenderhall_council.model_router import NoRoute
from tenderhall_council.plan import Plan
from tenderhall_council.seats import ANY_MODEL, Seating


def plan_for(
    request: NewSession,
    library: Library,
    channel: Channel,
    charter: Charter,
    models: Sequence[ChatModel],
    *,
    team: bool = False,
) -> Plan:
    form = _without(library.format(request.format, team=team), request.skip)
    if not (request.topic.strip() or form.needs_history):
        raise Invalid("the topic is blank")
    if sum(len(file.text) for file in request.files) > MAX_FILES_CHARS:
        raise Invalid(f"the files hold more than {MAX_FILES_CHARS:,} characters")
    if request.dose and not form.doses:
        raise Invalid(f"the format {form.name} has no doses")
    if request.rounds and not any(step.repeats for step in form.steps):
        raise Invalid(f"the format {form.name} has no step that repeats")
    dose = form.doses[pick(request.dose or form.dose, form.doses, "dose")] if form.doses else None
    trio = roles.trio(charter) if form.convenes and roles.needs_three(charter, request.lane) else None
    seating = Seating(library, form, [each.name for each in models])
    files = [File(path=file.path, text=without_long_secrets(file.text)[:MAX_FILES_CHARS]) for file in request.files]
    plan = Plan(
        format=form,
        topic=without_keys(request.topic.strip()),
        seats=seating.seats(request, channel, dose.size if dose else form.size, trio),
        rounds=request.rounds or form.rounds,
        seed=secrets.randbits(32),
        dose=dose,
        files=files,
        local_only=request.local_only or channel.local_only,
        temperature=request.temperature,
        max_tokens=request.max_tokens,
        own_models=request.own_models,
    )
    if not team:
        forced_by = "the session" if request.model else f"the channel {channel.name}"
        force(plan, request.model or channel.model, forced_by, models)
        plan.escalation = "the session is marked as hard" if request.hard else hard_topics.reason_for(plan.topic, files)
    return plan


def force(plan: Plan, model: str, by: str, models: Sequence[ChatModel]) -> None:
    by_name = {each.name: each for each in models}
    plan.model, plan.forced_by = ("", "") if model in ("", ANY_MODEL) else (pick(model, by_name, "model or agent"), by)
    for name in filter(by_name.__contains__, [plan.model, *(seat.model for seat in plan.seats)]):
        if plan.local_only and not by_name[name].is_local:
            raise Invalid(f"the session is local-only, and {name} is not on this machine")


def require_history(plan: Plan) -> None:
    if plan.format.needs_history and not plan.conversation:
        raise Invalid("this channel has no conversation yet; start one with `tenderhall council ask` or `debate`")


def session_for(plan: Plan, session_id: str, channel: str, by: str, budget_usd: float) -> CouncilSession:
    return CouncilSession(
        id=session_id,
        format=plan.format.name,
        topic=plan.topic,
        channel=channel,
        by=by,
        state="running",
        budget_usd=budget_usd,
        created=timestamp(),
        seats=_seats(plan),
        local_only=plan.local_only,
        is_blind=plan.format.blind,
        has_own_models=plan.own_models is not None,
    )


def preview_of(plan: Plan, models: Sequence[ChatModel], budget_usd: float) -> Preview:
    routing = "nobody speaks"
    for due in engine.minutes_of(plan, []).due[:1]:
        call = turn_requests.call_for(plan, due, turn_requests.new_turn("", due), [], models, budget_usd, math.inf)
        routing = call.reason if isinstance(call, NoRoute) else f"{call.turn.model}: {call.turn.routing}"
    steps = [step.name for step in plan.format.steps if plan.speakers_of(step)]
    prompt = prompt_text.to_paste(plan)
    return Preview(format=plan.format.name, seats=_seats(plan), steps=steps, routing=routing, prompt=prompt)


def _seats(plan: Plan) -> list[Seat]:
    return [Seat.model_validate(seat.model_dump()) for seat in plan.seats]


def _without(form: Format, skipped: list[str]) -> Format:
    for name in skipped:
        pick(name, [step.name for step in form.steps[1:]], f"step of {form.name} to skip")
    return form.model_copy(update={"steps": [step for step in form.steps if step.name not in skipped]})
