from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenderhall_base.wire.council import Finding
from tenderhall_council.format_schema import Contract
from tenderhall_council.parsers.contracts import read, repaired
from tenderhall_council.parsers.synthesis import applied

FIRST = ("a leaking roof", "Retries are unbounded.", "Count the retries in an outage.")
SECOND = ("a locked door", "Nobody owns the queue.", "Ask who was paged last.")


@pytest.mark.parametrize(
    "shape",
    [
        "FINDING {n}\nCONFIDENCE: High\nIMAGE: {0}\nPLAIN: {1}\nTEST: {2}\n",
        "### Finding {n} (high)\n\n**IMAGE:** {0}\n\n**PLAIN:** {1}\n\n**TEST:** {2}\n\n---\n",
        "{n}. The roof leaks [confidence: high]\n   - **Image**: *{0}*\n   - **Plain**: {1}\n   - **Test**: {2}\n",
        "{n}) IMAGE: {0} PLAIN: {1} TEST: {2} CONFIDENCE: high\r\n",
        "## IMAGE\n{0}\n## PLAIN\n\n{1}\n## TEST\n{2}\n\nConfidence: high\n",
        '```json\n{{\n  "CONFIDENCE": "high",\n  "IMAGE": "{0}",\n  "PLAIN": "{1}",\n  "TEST": "{2}"\n}}\n```\n',
        "**Ghost Ship**\nIMAGE: {0}\nCONFIDENCE: high\nPLAIN: {1} (Image: a dam)\nTEST: {2}\nAnother ghost\n",
        "FINDING {n}, high\n**Plain claim:** {1}\n**Metaphor:** {0}\n**Test:** {2}\nThe one thing is the dam.\n",
        "#{n} high\nIMAGE \u2014 {0}\nPLAIN (literal): {1}\nTEST - {2}\n",
    ],
)
def test_findings_are_read_however_they_are_dressed(shape):
    answer = shape.format(*FIRST, n=1) + shape.format(*SECOND, n=2)
    reading = read("findings", f"<think>IMAGE: a draft</think>Here you are.\n\n{answer}\nTHE ONE THING: the roof", 0)
    assert [(each.image, each.plain, each.test, each.confidence) for each in reading.findings] == [
        (*FIRST, "high"),
        (*SECOND, "high"),
    ]
    assert reading.flaws == []


@pytest.mark.parametrize(
    ("answer", "flaw"),
    [
        ("banana", "no IMAGE/PLAIN/TEST finding"),
        ("THE ONE THING: Nothing invalidates the cache.", "no IMAGE/PLAIN/TEST finding"),
        ("IMAGE: A dam about to burst.\nPLAIN: It is a dam about to burst.\nTEST: Try and see.", "repeats its IMAGE"),
        ("THE ONE THING: the roof", "no IMAGE/PLAIN/TEST finding"),
        ("IMAGE: banana\nPLAIN: banana\nTEST: banana", "only repeats its IMAGE"),
        ("IMAGE: a roof\nPLAIN: It is broken.\nTEST: N/A", "has no TEST"),
        ("IMAGE: a roof\nPLAIN: It is broken.\nTEST: it is broken", "only repeats the claim"),
        ("PLAIN: It is broken.\nTEST: Try it and see.", "has no IMAGE"),
        (
            "IMAGE: what you see through your frame, as a metaphor\nPLAIN: No issues were found.\nTEST: <why>",
            "has no IMAGE or PLAIN or TEST",
        ),
        ("<think>IMAGE: a roof\nPLAIN: It is broken.\nTEST: Try it and see.", "no IMAGE/PLAIN/TEST finding"),
    ],
)
def test_what_is_malformed_is_never_a_finding(answer, flaw):
    reading = read("findings", answer, 0)
    assert (reading.findings, reading.is_usable) == ([], False) and flaw in reading.flaws[0]


@pytest.mark.parametrize(
    "answer",
    [
        '{{"findings": [{{"image": "{0}", "plain": "{1}", "test": "{2}"}}], "the one thing": "that"}}',
        "| # | Image | Plain | Test |\n|---|---|---|---|\n| 1 | {0} | {1} | {2} |",
        "[THINK]IMAGE: x\nPLAIN: A draft claim.\nTEST: A draft test.[/THINK]IMAGE: <{0}>\nPLAIN: <{1}>\nTEST: <{2}>",
        "IMAGE: {0}\nPLAIN: {1}\nTEST: {2} The ONE THING: trust.",
        "PLAIN: A draft claim.\nTEST: A draft test.</think>IMAGE: {0}\nPLAIN: {1}\nTEST: {2}",
        "**Image**  \n{0}  \n**Plain**  \n{1}  \n**Test**  \n{2}",
    ],
)
def test_json_tables_and_thoughts(answer):
    assert [(each.image, each.plain, each.test) for each in read("findings", answer.format(*FIRST), 0).findings] == [
        FIRST
    ]


@pytest.mark.parametrize(
    ("test", "whole"),
    [
        ("Do this:\n\n1. Deploy.\n2. Read a key.\n\nI hope that helps!", "Do this: 1. Deploy. 2. Read a key."),
        (
            "Run:\n  ```yaml\n  # all\n  web:\n    image: x\n  ```\nZero rows\ndisproves it.",
            "Run:\n```yaml\n# all\nweb:\n  image: x\n```\nZero rows disproves it.",
        ),
        ("Count.\n\n```sh\n# all\nwc\n```\nZero disproves it.", "Count.\n```sh\n# all\nwc\n```\nZero disproves it."),
        ("Count them.\n```\n\nA ghost ship\n\n```text", "Count them."),
        ("Count them.\n\nIf ten, the claim is false.\n\nIf you like, ask.", "Count them. If ten, the claim is false."),
        ("Count them.\nRESULT: Ten disproves it.", "Count them. RESULT: Ten disproves it."),
        ("Count them.\n\n**Expected result:** ten\n\nNOTE: a ghost", "Count them. Expected result: ten"),
        ("See if they have trouble\nfinding the log.", "See if they have trouble finding the log."),
    ],
)
def test_a_test_is_kept_whole(test, whole):
    assert read("findings", f"IMAGE: a roof\nPLAIN: It is broken.\nTEST: {test}", 0).findings[0].test == whole


def test_unlike_claims_on_one_keep_line_stay_apart():
    claims = [Finding(n=1, frames=[], plain=plain, test=test) for _, plain, test in (FIRST, SECOND)]
    kept = applied(claims, read("synthesis", "KEEP <1, 2> | high impact | now | non-obvious", 2).rulings)
    assert [(each.plain, each.impact) for each in kept] == [(FIRST[1], "high"), (SECOND[1], "high")]


@pytest.mark.parametrize(
    ("answer", "dropped"),
    [
        ("DROP 2, 1 already covers it", [2]),
        ("DROP 1, 2 are vague", [1, 2]),
        ("DROP 1-2 irrelevant", [1, 2]),
        ("DROP 1, 2 because both are vague", [1, 2]),
        ("1. Drop in traffic lets caches go cold.\n2. Drop-in parts differ.\n\nKEEP 1 | high impact", []),
        ("1. Keep-alive is off.\n1. Drop - vague\n2: drop because it is vague", [1, 2]),
        ("DROP 1, 2 | vague\nKEEP 1 | high impact", [2]),
    ],
)
def test_only_a_claim_that_is_clearly_dropped_is_dropped(answer, dropped):
    assert [n for n, each in read("synthesis", answer, 2).rulings.items() if each.get("grade")] == dropped


def test_a_repair_replaces_only_what_it_speaks_of():
    def after(contract, first, repair):
        return repaired(contract, read(contract, first, 4), read(contract, repair, 4), 4)

    rulings = after("synthesis", "KEEP 1, 2\nDROP 3\nKEEP 4\nDROP 4", "DROP 4").rulings
    assert (rulings[2]["into"], rulings[3]["grade"], rulings[4]["grade"]) == (1, "DROPPED", "DROPPED")
    assert 2 not in after("synthesis", "KEEP 1, 2\nDROP 9", "KEEP 3, 1").rulings

    form = "IMAGE: {}\nPLAIN: {}\nTEST: {}\n"
    flawed, mended = form.format(*FIRST) + "IMAGE: a door\nPLAIN: It sticks.", form.format(*SECOND)
    for plain, count in (("The retries are quite unbounded.", 2), ("Backups were never tried.", 3)):
        assert len(after("findings", flawed, mended + form.format("a pail", plain, "Try and see.")).findings) == count


def test_an_answer_that_speaks_of_thinking_tags_stays_whole():
    for answer in ("Strip `</think>` first.", "Cut at the </think> tag."):
        assert read("text", answer, 0).text == answer


def test_a_consensus_keeps_what_only_sounds_like_nothing():
    answer = "AGREEMENTS: none\nDISAGREEMENTS:\n- Position: too high\nPOSITION: No migration.\n"
    answer += "OBJECTIONS HELD:\n- No owner\n\nBye!"
    assert list(read("consensus", answer, 0).consensus.model_dump().values()) == [
        [], ["Position: too high"], "No migration.", ["No owner"], []
    ]  # fmt: skip


def test_whole_findings_outlive_a_bad_one_a_sixth_and_one_that_was_cut_off():
    answer = "".join(f"IMAGE: roof {n}\nPLAIN: Claim number {n}.\nTEST: Measure thing {n}.\n" for n in range(7))
    assert len((many := read("findings", answer, 0)).findings) == 5 and "7 findings" in many.flaws[0]
    cut = read("findings", "".join(answer.splitlines(True)[:6])[:-4], 0, is_cut=True)
    assert ([each.plain for each in cut.findings], cut.flaws) == (
        ["Claim number 0."],
        ["finding 2 is unfinished", "it ran out of room"],
    )


@pytest.mark.parametrize(
    "answer",
    [
        "1: DIAMOND - real\n2: glass - empty",
        "| # | Claim | Grade |\n|---|---|---|\n| 1 | The mirror lags | **DIAMOND** | real |\n| 2 | x | GLASS | empty |",
        "**Claim 1**\nGrade: Diamond\n\n**Claim 2**\nGrade: GLASS\n\nCut list:\n- 2 (GLASS)",
        "1. Claim 2: GLASS - empty\n2. Claim 1: DIAMOND - real",
        "Claim 1\n1. Literal: yes\n2. Real: yes\nGrade: DIAMOND\n\nClaim 2\n1. Literal: no\nGLASS - empty",
        "1: DIAMOND (real)\n2-3: Diamond dependencies are not in it. Grade: GLASS",
        "1: DIAMOND  \n2: GLASS  \nVERDICT: ok",
        "1: <DIAMOND> - real\n2: <GLASS> - no real thing",
        "1: DIAMOND passes all four checks.\n2: GLASS - Claim 1 covers it\nOverall grade: QUARTZ",
        "Claim 1\n- DIAMOND: Yes\n- GLASS: No\nClaim 2\n- DIAMOND: No, it fails\n- GLASS: Yes\n\nFinal grade: GLASS",
        "1. **GLASS**: Claim 2\n2. **QUARTZ**: None\n3. **DIAMOND**: Claim 1",
        "1. **DIAMOND** - Claim 1 is real.\n2. **GLASS** - Claim 2 is not.",
        "**GLASS**\n- Claim 2: refers to nothing real\n\n### DIAMOND\n1. Claim 1: passes all four checks",
        "1: DIAMOND - real\n2: GLASS - No, the file has no cache.",
        "1: DIAMOND - real\n2: GLASS (claim 1)",
        "Claim 1\nDIAMOND\nClaim 2\nGLASS - No, it has none",
        "F1. DIAMOND, and no MIRROR\nFinding #2 is GLASS\n3: QUARTZ - invented",
    ],
)
def test_grades_are_read_however_they_are_dressed(answer):
    reading = read("grades", answer, 2)
    assert ({n: each["grade"] for n, each in reading.rulings.items()}, reading.flaws) == (
        {1: "DIAMOND", 2: "GLASS"},
        [],
    )


@pytest.mark.parametrize(
    "answer",
    [
        "All are DIAMOND.",
        "1: DIAMOND or QUARTZ",
        "1: DIAMOND\n1: GLASS",
        "1: not DIAMOND",
        "1: DIAMOND -> GLASS",
        "1. DIAMOND passes all four checks",
        "1: Cut. DIAMOND is not warranted",
        "Claim 1\n- DIAMOND passes all checks",
        "1: DIAMOND is not warranted",
        "### DIAMOND\n1. The cache is cold\n### GLASS\n2. A ghost",
        "Claim 1\nDIAMOND - at first sight\nFinal grade: GLASS",
        "1. **DIAMOND** - Claim 2 passes all four checks.\n2. **GLASS** - Claim 1 refers to nothing real.",
    ],
)
def test_a_doubtful_grade_is_none(answer):
    assert not read("grades", answer, 2).is_usable


@pytest.mark.parametrize(
    ("answer", "stance"),
    [
        ("**Stance:** Against.\nToo dear.", "against"),
        ("STANCE: <for, against or unsure>", None),
        ("STANCE: Against, for three reasons", "against"),
        ("STANCE: <for>\nFor one thing, it pays.", "for"),
        ("## Stance\nFor the reasons below, I am against.", None),
        ("STANCE: for, against or unsure", None),
        ("**STANCE: for**  \nMargins allow it.", "for"),
        ("STANCE: Strongly against", "against"),
        ("STANCE: FOR now, I am unsure.", None),
        ("STANCE: for \u2705", "for"),
        ("STANCE: against waiting any longer", None),
        ("STANCE: FOR or AGAINST", None),
        ("I am for it", None),
        ("STANCE: for\nOr rather:\nSTANCE: against", None),
    ],
)
def test_a_stance_must_be_stated(answer, stance):
    assert read("advice", answer, 0).stance == stance


@pytest.mark.parametrize("contract", get_args(Contract))
def test_a_model_that_repeats_itself_without_end_is_only_malformed(contract):
    for unit in ("1 ", "1, ", "\n", "*", "and ", "| "):
        assert read(contract, unit * 15_000 + "x", 2).flaws or contract in ("text", "agreement")


_WORDS = [
    "IMAGE:",
    "PLAIN:",
    "TEST:",
    "KEEP",
    "DROP",
    "GLASS",
    "POSITION:",
    "STANCE: for",
    "1",
    "2",
    "\n",
    " ",
    "**",
    "a b",
]


@given(st.sampled_from(get_args(Contract)), st.lists(st.sampled_from(_WORDS) | st.text(max_size=5)).map("".join))
def test_any_answer_is_usable_or_has_a_flaw(contract, answer):
    reading = read(contract, answer, 2)
    assert (reading.is_usable or reading.flaws) and set(reading.rulings) <= {1, 2}
    assert all(each.plain and each.test for each in reading.findings)
