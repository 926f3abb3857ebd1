"""The parser of findings, each of which has an IMAGE, a PLAIN claim and a TEST."""

import json
import re
import textwrap

from tenderhall_base.wire.council import Confidence, Finding
from tenderhall_council.parsers.labels import BULLET, bare, cells, is_nothing, one_line, sections

MOST = 5

Block = dict[str, str]

_PARTS = ("IMAGE", "PLAIN", "TEST")
_SYNONYMS = {"METAPHOR": "IMAGE", "PLAIN CLAIM": "PLAIN"}
_LABELS = (*_PARTS, "CONFIDENCE", *_SYNONYMS)
_SHORTEST, _LONGEST, _TITLE_WORDS = 8, 1_500, 8
_LAST_WORD = re.compile(r"(?:^[^\w\n]{0,8}(?i:(?:the )?one thing)\b|\b(?:(?i:the) )?ONE THING\b)(\W*.*)", re.MULTILINE)
_HEADING = re.compile(
    r"#.*|\W{0,8}(?:(?i:finding) ?#?\d|(?i:second|third|fourth|fifth|next) (?i:finding)\b|[A-Z]{4,20}\W{0,2}:).*"
    r"|\W*(?:\d+\W*)?|\*\*[^*]+\*\*:?"
)
# A TEST is asked to name the result that would disprove its claim.
_GOES_ON = re.compile(
    r"\W{0,8}(?:expect|result|outcome|predict|dispro|falsif|refut)[a-z ]{0,20}\W{0,2}:"
    r"|if\b.{0,400}\b(?:claim|hypothesis|this|it) (?:is|would be) (?:false|wrong|dispro|falsif|refut)"
    r"|[^#*\d].{0,400}\b(?:disproves?|falsif(?:y|ies)|refutes?) (?:it|this|the claim)\b",
    re.IGNORECASE,
)
_CODE = re.compile(r"^(```[^`\n]*\n)(.*?\n)```$", re.MULTILINE | re.DOTALL)
_ASIDE = re.compile(r" ?[(\[](?:image|metaphor):[^()\[\]]*[)\]]", re.IGNORECASE)
_SURE = re.compile(r"\b(high|medium|speculative|low)\b", re.IGNORECASE)
_CONFIDENCES: dict[str, Confidence] = {"high": "high", "medium": "medium"}


def in_answer(text: str, *, with_image: bool, is_cut: bool) -> tuple[list[Finding], list[str]]:
    """Returns the complete findings in an answer, and what is wrong with the rest."""
    last_word = _LAST_WORD.search(text)
    required = _PARTS if with_image else ("PLAIN", "TEST")
    blocks = _in_json(text) or _in_a_table(text) or _in_prose(text)
    findings, flaws = list[Finding](), []
    for n, block in enumerate(blocks, 1):
        is_unfinished = is_cut and n == len(blocks) and not last_word
        if flaw := "is unfinished" if is_unfinished else _flaw_in(block, required):
            flaws.append(f"finding {n} {flaw}")
        elif not any(each.plain == block["PLAIN"] for each in findings):
            sure = _SURE.search(block.get("CONFIDENCE", ""))
            confidence = _CONFIDENCES.get(sure[1].lower(), "speculative") if sure else "medium"
            parts = {"image": block.get("IMAGE", ""), "plain": block["PLAIN"], "test": block["TEST"]}
            findings.append(Finding.model_validate({"n": n, "frames": [], "confidence": confidence, **parts}))
    if len(findings) > MOST:
        flaws.append(f"it has {len(findings)} findings, and only the first {MOST} count")
    if not (blocks or (last_word and _says_nothing(last_word[1]))):
        flaws.append(f"it has no {'/'.join(required)} finding, nor `THE ONE THING: nothing`")
    return findings[:MOST], flaws


def _says_nothing(last_word: str) -> bool:
    sentence = re.split(r"[.!\n\u2013\u2014]| - ", last_word.lstrip(" \n:*_`\"'"))[0]
    return bare(sentence).startswith(("nothing", "none")) and is_nothing(sentence)


def _known(fields: dict[str, object]) -> Block:
    named = {_SYNONYMS.get(name.upper(), name.upper()): value for name, value in fields.items()}
    return {name: one_line(value) for name, value in named.items() if name in _LABELS and isinstance(value, str)}


def _in_json(text: str) -> list[Block]:
    objects: list[Block] = []
    if start := re.search(r'(?:\[\s*)?\{\s*"', text):
        decoder = json.JSONDecoder(object_hook=lambda fields: objects.append(_known(fields)))
        try:
            end = decoder.raw_decode(text, start.start())[1]
        except (ValueError, RecursionError):
            return []
        if re.search(r"\bPLAIN\b", text[: start.start()] + text[end:]):  # The JSON is only quoted in a finding.
            return []
    return [each for each in objects if each.keys() & set(_PARTS)]


def _in_a_table(text: str) -> list[Block]:
    heading, *rows = [row for row in map(cells, text.split("\n")) if bare("".join(row))] or [[]]
    blocks = [_known(dict(zip(heading, row, strict=False))) for row in rows]
    return blocks if {"PLAIN", "TEST"} <= _known(dict.fromkeys(heading, "")).keys() else []


def _in_prose(text: str) -> list[Block]:
    blocks: list[Block] = []
    heading = ""
    for label, value in sections(text, _LABELS):
        name = _SYNONYMS.get(label, label)
        own, rest = _own_part(_LAST_WORD.sub("\n\n", value)) if name else ("", value)
        if name:
            is_closed = blocks and "TEST" in blocks[-1] and name != "CONFIDENCE"
            if not blocks or is_closed or name in blocks[-1] or re.search(r"\d", heading):
                blocks.append({"CONFIDENCE": heading} if name != "CONFIDENCE" and _SURE.search(heading) else {})
            blocks[-1][name] = _with_its_code(own) if name == "TEST" else _joined(own)
        heading = rest.strip().rpartition("\n")[2]
    return [block for block in blocks if block.keys() & set(_PARTS)]


def _own_part(value: str) -> tuple[str, str]:
    """Splits a value, with its lists and code, from the next heading or paragraph, so that no metaphor joins it."""
    lines = value.strip().split("\n")
    taken, in_code, in_list = [lines[0].strip()], lines[0].startswith("```"), bool(BULLET.match(lines[0]))
    for place, line in enumerate(map(str.strip, lines[1:]), 1):
        is_fence, is_item = line.startswith("```"), bool(BULLET.match(line))
        is_promised = taken[-1].endswith((":", ":**")) or (taken[-1] == "```" and not is_fence)
        stands_alone = _HEADING.fullmatch("".join(lines[place + 1 : place + 2]).strip())
        is_a_title = stands_alone and len(line.split()) <= _TITLE_WORDS and not line.endswith((".", "?", "!", ")", "`"))
        if not line:
            continue
        # A fence that names no language may be the end of one around the whole finding.
        if in_code or (is_fence and (is_promised or (line != "```" and "```" in map(str.strip, lines[place + 1 :])))):
            in_code ^= is_fence
            line = line if is_fence else lines[place]
        elif _GOES_ON.match(line):
            line = line.replace("**", "")
        elif _HEADING.fullmatch(line) or (is_a_title and taken[-1].endswith((".", "?", "!")) and line[0] not in "-*"):
            return "\n".join(taken), "\n".join(lines[place:])
        elif is_item and (in_list or is_promised or (lines[place - 1].strip() and not re.match(r"[2-9]", line))):
            in_list = True
        elif is_item or not (is_promised or lines[place - 1].strip()):
            return "\n".join(taken), "\n".join(lines[place:])
        taken.append(line)
    return "\n".join(taken), ""


def _joined(value: str) -> str:
    return one_line(_ASIDE.sub("", " ".join("`" if line.startswith("```") else line for line in value.split("\n"))))


def _with_its_code(value: str) -> str:
    """Joins a value's lines, but not those of its code: commands would run together, and a comment hide the rest."""
    parts, start = [], 0
    for code in _CODE.finditer(value):
        parts += [_joined(value[start : code.start()]), f"{code[1]}{textwrap.dedent(code[2])}```"]
        start = code.end()
    return "\n".join(filter(None, [*parts, _joined(value[start:])]))


def _flaw_in(block: Block, required: tuple[str, ...]) -> str:
    if missing := [part for part in required if is_nothing(block.get(part, ""))]:
        return f"has no {' or '.join(missing)}"
    image, plain, test = (bare(block.get(part, "")) for part in _PARTS)
    figure = re.sub(r"^(?:an?|the) ", "", image)
    if plain == image or (len(figure.split()) >= 4 and (figure in plain or figure in test)):
        return "only repeats its IMAGE"
    if test in (plain, image):
        return "has a TEST that only repeats the claim"
    if min(len(block["PLAIN"]), len(block["TEST"])) < _SHORTEST:
        return "has a PLAIN or TEST that is no sentence"
    return f"has a part longer than {_LONGEST:,} characters" if max(map(len, block.values())) > _LONGEST else ""
