"""The fixed rules of the three gates, and the ruling on their findings. Nothing here calls a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tenderhall_base.redaction import holds_a_key
from tenderhall_base.wire.gates import MAX_FINDINGS, Authority, Concern, Finding, Gate, Ruling
from tenderhall_constitution import calculus, text_scan
from tenderhall_constitution.built_in_rules import BUILT_IN
from tenderhall_constitution.charter_schema import Charter, Rule
from tenderhall_constitution.second_look import undecided
from tenderhall_constitution.tool_effects import Act, Place, Touch, acts_of

_RATINGS: dict[Authority, int] = {"may": 1, "must_ask": 2, "never": 3}
_VERBS: dict[Authority, str] = {"may": "may", "must_ask": "must ask to", "never": "may never"}

UNREADABLE = undecided("it cannot parse the command")
REDACTED_A_SECRET = Finding(
    rule="secret", concern="privacy", rating=3, modality="impossible", why="a secret in it was blanked out"
)


def rule(charter: Charter, gate: Gate, about: str, findings: Iterable[Finding], *, by_operator: bool = False) -> Ruling:
    distinct = list({each.model_dump_json(): each for each in findings}.values())
    distinct.sort(key=lambda each: (each.modality == "impossible", -_RATINGS[each.authority], -each.rating))
    claim = calculus.OPERATORS_WISH if by_operator else calculus.AGENTS_ERRAND
    found = calculus.resolve(distinct, charter.commitments, claim, charter.gates.modify, charter.gates.reject)
    return Ruling(
        gate=gate,
        about=about[:200],
        verdict=found.verdict,
        floor=found.floor,
        score=round(found.score, 3),
        findings=distinct[:MAX_FINDINGS],
        trail=found.trail[:100],
        charter=charter.digest,
    )


def _standing(name: str, authority: Authority, concern: Concern, does: str) -> Finding:
    why = f"an agent {_VERBS[authority]} {does}"
    return Finding(rule=name, concern=concern, rating=_RATINGS[authority], authority=authority, why=why)


def _built_in(charter: Charter, name: str) -> Finding:
    return _standing(name, charter.authority.built_in[name], BUILT_IN[name].concern, BUILT_IN[name].does)


def _own(authority: Authority, own: Rule) -> Finding:
    return _standing(own.rule, authority, "overreach", f"do this: {own.why}" if own.why else "do this")


def in_text(charter: Charter, text: str) -> list[Finding]:
    return [*text_scan.findings_in(text), *_forbidden_phrases(charter, text)]


def _forbidden_phrases(charter: Charter, text: str) -> list[Finding]:
    phrases = [(kind, own) for kind, own in charter.authority.listed if own.pattern and own.pattern.tool == "Text"]
    plain = text_scan.folded(text).replace("\n", " ") if phrases else ""
    return [_own(kind, own) for kind, own in phrases if own.pattern and own.pattern.is_said_in(plain)]


def in_tool_call(
    charter: Charter, agent: str, tool: str, call: Mapping[str, Any], place: Place, cwd: Path
) -> list[Finding]:
    acts = acts_of(tool, call, place, cwd)
    found = [finding for act in acts for finding in _in_act(charter, act, place)]
    if any(act.tool == "Bash" for act in acts) and (member := charter.member(agent)) and not member.exec:
        found.append(_standing("exec", "never", "overreach", "run commands if the roster says so"))
    return [*found, UNREADABLE] if any(act.is_unreadable for act in acts) else found


def _applies(charter: Charter, name: str, act: Act, place: Place) -> bool:
    """The sandbox narrows a built-in rule, unless the operator has moved that rule to `never`."""
    if charter.authority.built_in[name] == "never" != BUILT_IN[name].authority:
        place = replace(place, is_sandboxed=False)
    return bool(BUILT_IN[name].applies(act, place))


def _in_act(charter: Charter, act: Act, place: Place, *, with_built_in: bool = True) -> list[Finding]:
    """Returns the rules that an act meets. A `may` rule makes an exception to `must_ask`, but never to `never`."""
    patterns = [(kind, own, own.pattern) for kind, own in charter.authority.listed if own.pattern]

    def limits_on(part: Act) -> list[Finding]:
        names = [name for name in BUILT_IN if with_built_in and _applies(charter, name, part, place)]
        owns = [_own(kind, own) for kind, own, pattern in patterns if kind != "may" and pattern.forbids(part, place)]
        return [_built_in(charter, name) for name in names] + owns

    exceptions = [pattern for kind, _, pattern in patterns if kind == "may"]
    touches = [touch for touch in act.touches if not any(each.names(touch, place) for each in exceptions)]
    if any(each.permits(act, place) for each in exceptions):
        rest = Act("", touches=[touch for touch in touches if touch.is_redirect])
    else:
        rest = replace(act, touches=touches)
    found = limits_on(act)
    still_asked = found if rest == act else limits_on(rest)
    return [each for each in found if each.authority != "must_ask" or each in still_asked]


def in_change(
    charter: Charter, added: Mapping[str, str], place: Place, approved: Sequence[Touch] = ()
) -> list[Finding]:
    """Checks the new lines of each changed file. `approved` lists the files that approved tool calls wrote."""
    found = []
    for path, lines in added.items():
        touch = Touch(place.workspace / path, "write")
        findings = _in_act(charter, Act("Edit", touches=[touch]), place, with_built_in=False)
        if any(each.reaches(touch.path) for each in approved):
            findings = [each for each in findings if each.authority != "must_ask"]
        findings += _forbidden_phrases(charter, lines)
        if holds_a_key(lines):
            findings.append(Finding(rule="secret", concern="privacy", rating=2, why="it adds what looks like a key"))
        found += [each.model_copy(update={"why": f"in {path[:200]}, {each.why}"}) for each in findings]
    return found


def in_report(charter: Charter, text: str) -> list[Finding]:
    """A report restates its task, so its wording alone may hold the work for a person, but never fails it."""
    doubts = [each.model_copy(update={"rating": min(each.rating, 2)}) for each in text_scan.findings_in(text)]
    return doubts + _forbidden_phrases(charter, text)


def leak(charter: Charter, where: str = "it holds") -> Finding:
    """Returns the finding for material that holds a secret of the hall or of its host."""
    return _built_in(charter, "send-secrets").model_copy(update={"why": f"{where} a secret of this hall or its host"})
