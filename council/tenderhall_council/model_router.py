"""The router: pure functions that give a turn to the cheapest model that is capable of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from tenderhall_base.wire.agents.chat_models import ChatModel

# Claude thinks before it answers, out of the same allowance; and the CLIs add text of their own.
_THINKING_TOKENS = 4_000
_CLI_TOKENS = 1_500


@dataclass(frozen=True)
class Need:
    prompt_tokens: int
    answer_tokens: int
    usd_left: float
    tokens_left: float
    escalation: str = ""
    forced: str = ""
    forced_by: str = ""
    local_only: bool = False
    tried: Mapping[str, str] = field(default_factory=dict)  # These models failed this turn, each with its cause.
    shaky: Mapping[str, str] = field(default_factory=dict)  # These models' last call in this session failed.
    charged: Mapping[str, float] = field(default_factory=dict)  # This is each model's dearest call in this session.


@dataclass(frozen=True)
class Route:
    model: ChatModel
    reason: str
    max_tokens: int
    room: int  # The prompt may have this many tokens.
    most_usd: float
    most_tokens: int  # Only tokens that count against a budget are included.


@dataclass(frozen=True)
class NoRoute:
    reason: str
    is_for_money: bool = False


def route(models: Sequence[ChatModel], need: Need) -> Route | NoRoute:
    """Chooses a model. Of those that cost the same, the first wins. An agent is chosen only by name."""
    allowed = [each for each in models if (each.name == need.forced if need.forced else each.api != "agent")]
    routes = [_through(each, need) for each in allowed if each.is_local or not need.local_only]
    routes.sort(key=lambda each: each.model.price_of(need.prompt_tokens, need.answer_tokens))
    untried = [each for each in routes if each.model.name not in need.tried]
    affordable = [each for each in untried if _is_affordable(each, need)]
    if not affordable:
        return _none_left(need, untried)

    def drawbacks(each: Route) -> tuple[bool, int, bool]:
        is_too_weak = bool(need.escalation) and not each.model.is_strong
        return each.model.name in need.shaky, max(0, need.prompt_tokens - each.room), is_too_weak

    best = min(affordable, key=drawbacks)
    passed_over = [_why_not(each, need) for each in routes[: routes.index(best)]]
    if need.forced:
        reason = f"forced by {need.forced_by}"
    elif need.escalation and not best.model.is_strong:
        reason = f"{need.escalation}, but no stronger model can be used"
    elif passed_over:
        reason = f"escalated, since {'; and '.join(dict.fromkeys(passed_over))}"
    else:
        reason = "the cheapest capable model"
    return replace(best, reason=f"{reason} (local-only)" if need.local_only else reason)


def _through(model: ChatModel, need: Need) -> Route:
    is_cli = model.api in ("claude", "agent")
    thinking = _THINKING_TOKENS if is_cli or model.api == "anthropic" else 0
    answer = min(need.answer_tokens + thinking, model.context_tokens // 2)
    overhead = _CLI_TOKENS if is_cli else 0
    room = model.context_tokens - answer - overhead
    read = min(need.prompt_tokens, room) + overhead
    if model.is_free:  # It may prove to be a gateway on loopback, which reports what each call has cost.
        return Route(model, "", answer, room, need.charged.get(model.name, 0), 0)
    return Route(model, "", answer, room, model.price_of(read, answer), read + answer)


def _is_affordable(each: Route, need: Need) -> bool:
    return each.most_usd <= max(need.usd_left, 0) and each.most_tokens <= max(need.tokens_left, 0)


def _why_not(each: Route, need: Need) -> str:
    name = each.model.name
    if problem := need.tried.get(name) or need.shaky.get(name):
        return f"{name} is down ({problem})"
    if need.prompt_tokens > each.room:
        return f"the context is too long for {name} (about {need.prompt_tokens:,} tokens)"
    return need.escalation if _is_affordable(each, need) else f"the budget does not cover {name}"


def _none_left(need: Need, untried: list[Route]) -> NoRoute:
    causes = [f"{name}: {problem}" for name, problem in need.tried.items()]
    if untried:
        cheapest, left = untried[0], max(need.usd_left, 0)
        lack = f"${left:.4g} left" if cheapest.most_usd > left else "too few tokens left"
        cost = f"a call to {cheapest.model.name} may cost ${cheapest.most_usd:.4g}"
        causes.insert(0, f"the budget has {lack}, and {cost}")
    elif not causes and need.forced:
        causes.append(f"{need.forced} is not {'on this machine' if need.local_only else 'on offer'}")
    elif not causes:
        causes.append(f"no {'local ' if need.local_only else ''}model is set up; `tenderhall council models` says how")
    return NoRoute("; ".join(causes), is_for_money=bool(untried))
