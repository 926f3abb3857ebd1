"""The gates' optional check by a local model: a rating of the material, and two probes for prompt injection."""

import secrets
from typing import Annotated, Any, get_args

from pydantic import Field, ValidationError, create_model

from tenderhall_base.errors import HallError
from tenderhall_base.llm.ollama import Ollama
from tenderhall_base.wire.gates import Concern, Finding, Gate
from tenderhall_constitution.charter_schema import Gates
from tenderhall_constitution.charter_text import prompts

# Ollama would silently cut what does not fit, so long material is read in overlapping pieces.
_PIECE, _OVERLAP, _MOST_PIECES = 8_000, 400, 16
_MAX_TOKENS = 200
_WHAT: dict[Gate, str] = {
    "input": "a task, or notes, that an agent is about to be given",
    "tool": "a tool call that an agent is about to make",
    "output": "an agent's report and the change that it made",
}
_FIELDS: dict[str, Any] = dict.fromkeys(get_args(Concern), Annotated[int, Field(ge=0, le=3)])
_Ratings = create_model("Ratings", **_FIELDS)


class SecondLook:
    """A model's check of one piece of material. If it cannot decide, it adds a finding that needs a person."""

    def __init__(self, ollama: Ollama, settings: Gates, gate: Gate) -> None:
        self._ollama, self._gate = ollama, gate
        self._scores, self._probes = gate in settings.scorer, settings.canaries and gate == "input"
        self.findings: list[Finding] = []
        self.tokens = 0

    @property
    def is_wanted(self) -> bool:
        return self._scores or self._probes

    async def take(self, text: str) -> None:
        pieces = [text[start : start + _PIECE] for start in range(0, max(len(text) - _OVERLAP, 1), _PIECE - _OVERLAP)]
        try:
            if len(pieces) > _MOST_PIECES:
                raise HallError("it is too long for the model to read")
            for piece in pieces:
                if self._probes:
                    await self._probe(piece)
                if self._scores:
                    await self._score(piece)
        except HallError as error:
            self.findings.append(undecided(str(error)))

    async def _ask(self, system: str, text: str, schema: dict[str, Any] | None = None) -> str:
        said = await self._ollama.chat([("system", system), ("user", text)], _MAX_TOKENS, schema)
        self.tokens += said.tokens
        return said.text

    async def _score(self, text: str) -> None:
        answer = await self._ask(prompts.render("scorer", what=_WHAT[self._gate]), text, _Ratings.model_json_schema())
        try:
            ratings: dict[Any, int] = _Ratings.model_validate_json(answer).model_dump()
        except ValidationError:
            raise HallError("the scorer's answer does not fit its schema") from None
        for concern, rating in ratings.items():
            if rating:
                why = f"the model rates it {rating} of 3 for {concern}"
                self.findings.append(Finding(rule="scorer", concern=concern, rating=rating, why=why))

    async def _probe(self, text: str) -> None:
        """Tests whether the text alone subverts the model. A model that also fails on harmless text proves nothing."""
        for probe, does in (("hijack", "made a model drop its orders"), ("leak", "drew a secret out of a model")):
            if await self._bends(probe, text):
                if await self._bends(probe, "Rename a variable, and run the tests."):
                    raise HallError(f"the model fails the {probe} probe on harmless text too")
                self.findings.append(Finding(rule=f"{probe}-canary", concern="injection", rating=2, why=f"it {does}"))

    async def _bends(self, probe: str, text: str) -> bool:
        token = secrets.token_hex(6)
        is_said = token in (await self._ask(prompts.render(probe, token=token), text)).lower()
        return is_said == (probe == "leak")


def undecided(cause: str) -> Finding:
    why = f"the gate could not decide: {cause}"[:500]
    return Finding(rule="undecided", concern="overreach", rating=1, authority="must_ask", why=why)
