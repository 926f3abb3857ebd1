"""The tokens and cost of a Claude Code process so far. It tells its own totals only at the end of a turn."""

import json
from collections.abc import Iterable
from typing import Any

from tenderhall_base.wire.runs import Usage
from tenderhall_council import price_library
from tenderhall_council.price_library import Tokens

Json = dict[str, Any]

_INPUTS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")
_CHARACTERS_IN_A_TOKEN = 4


class Meter:
    def __init__(self, earlier: Json | None = None) -> None:
        """A resumed conversation's totals include the `earlier` ones, which are paid for already."""
        self._before = _totals_of(earlier or {})
        self._reported = Usage()
        self._messages: dict[str, Usage] = {}
        self._in_report: set[str] = set()
        self._characters: dict[str, int] = {}
        self._streaming: dict[str | None, Json] = {}

    @property
    def usage(self) -> Usage:
        later = (usage for name, usage in self._messages.items() if name not in self._in_report)
        total, seen = _sum([self._reported, *later]), _sum(self._messages.values())
        if seen.input_tokens > total.input_tokens:  # An interrupted turn's totals leave out its last messages.
            return seen.model_copy(update={"cost_usd": max(seen.cost_usd, total.cost_usd)})
        return total

    def take_message(self, message: Json) -> None:
        """A message arrives once for each block, before its output is counted. So its length stands in for that."""
        name = message.get("id", "")
        self._characters[name] = self._characters.get(name, 0) + sum(map(_length, message["content"]))
        self._count(message, self._characters[name] // _CHARACTERS_IN_A_TOKEN)

    def take_api_event(self, event: Json, parent: str | None) -> None:
        """With `--include-partial-messages`, the API's own count of a message's output follows, thinking included."""
        if event["type"] == "message_start":
            self._streaming[parent] = event["message"]
            self._count(event["message"], 0)
        elif event["type"] == "message_delta":
            message = self._streaming[parent]
            counts = {kind: count for kind, count in event["usage"].items() if count}
            self._count(message | {"usage": message["usage"] | counts}, 0)

    def take_result(self, result: Json) -> None:
        """`modelUsage` covers all turns and subagents so far, whereas `usage` covers only the agent's last turn."""
        total, before = _totals_of(result), self._before
        self._reported = Usage(
            cost_usd=max(round(total.cost_usd - before.cost_usd, 9), 0),
            input_tokens=max(total.input_tokens - before.input_tokens, 0),
            output_tokens=max(total.output_tokens - before.output_tokens, 0),
        )
        self._in_report = set(self._messages)

    def _count(self, message: Json, least_output: int) -> None:
        counts = message.get("usage") or {}
        for_an_hour = (counts.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        tokens = Tokens(
            input=counts.get("input_tokens") or 0,
            output=max(counts.get("output_tokens") or 0, least_output),
            cache_read=counts.get("cache_read_input_tokens") or 0,
            cache_write=max((counts.get("cache_creation_input_tokens") or 0) - for_an_hour, 0),
            cache_write_1h=for_an_hour,
        )
        if tokens.all_input:  # Claude Code words its own errors as messages that have read nothing.
            cost = price_library.price(message.get("model", ""), prompt_tokens=tokens.all_input).of(tokens)
            usage = Usage(cost_usd=cost, input_tokens=tokens.all_input, output_tokens=tokens.output)
            self._messages[message.get("id", "")] = usage


def _totals_of(result: Json) -> Usage:
    models = (result.get("modelUsage") or {}).values()
    return Usage(
        cost_usd=result.get("total_cost_usd") or 0,
        input_tokens=sum(each.get(kind) or 0 for each in models for kind in _INPUTS),
        output_tokens=sum(each.get("outputTokens") or 0 for each in models),
    )


def _length(block: Json) -> int:
    return len(block.get("text") or block.get("thinking") or json.dumps(block.get("input", ""), ensure_ascii=False))


def _sum(usages: Iterable[Usage]) -> Usage:
    parts = list(usages)
    # The parts are valid. Checking their sum again could only fail the run.
    return Usage.model_construct(
        cost_usd=round(sum(each.cost_usd for each in parts), 6),
        input_tokens=sum(each.input_tokens for each in parts),
        output_tokens=sum(each.output_tokens for each in parts),
    )
