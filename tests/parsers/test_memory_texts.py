"""What memory and the importer read: Markdown, reports, questions, and torn JSON."""

import json
import re
from datetime import UTC, datetime

import pytest
from hypothesis import strategies as st

from tenderhall.compat.syndicate_os import importer, memory_files, paths
from tenderhall.compat.syndicate_os.damaged_json import Source
from tenderhall.compat.syndicate_os.report import Report
from tenderhall_base import redaction, search_terms
from tenderhall_base.text import REDACTED
from tenderhall_memory_core.language import dates, sameness
from tenderhall_memory_core.sleep import report_markers
from tenderhall_memory_core.storage.kinds import id_of, number_of
from tenderhall_memory_search.chunks import MAX_CHARS, chunks
from tests.support.properties import damaged, holds_for, or_refused, phrases, soup, words
from tests.support.saving import AS_SAVED

MARKS = [
    "\n",
    "\n\n",
    "\n# ",
    "\n## ",
    "\n### ",
    "\n---\n",
    "---\n",
    "\n===\n",
    "\n```\n",
    "\n- ",
    "\n> ",
    "\n    ",
    " | ",
]


@holds_for(st.lists(st.tuples(st.sampled_from(MARKS), st.sampled_from([0, 1, 3, 25, 200])), max_size=10), st.booleans())
def test_chunks_are_bounded_and_lose_no_word(parts, is_markdown):
    text = "".join(mark + " ".join(f"w{n}x{k}" for k in range(count)) for n, (mark, count) in enumerate(parts))
    found = chunks(text, is_markdown=is_markdown)
    assert set(re.findall(r"\w+", " ".join(found))) == set(re.findall(r"\w+", text))
    assert all(0 < len(chunk) <= MAX_CHARS + 201 for chunk in found)


@holds_for(soup(*MARKS, "z", "[z]: z", "<div>"))
def test_any_markdown_keeps_its_letters(text):
    assert ("z" in "".join(chunks(text)).lower()) == ("z" in text.lower())


@pytest.mark.parametrize("save", AS_SAVED.values(), ids=AS_SAVED)
def test_an_imported_memory_file_reads_alike_however_it_was_saved(tmp_path, save):
    (tmp_path / "memories").mkdir()
    (tmp_path / "memories/A.MD").write_bytes(save("---\ntags: oven\n---\n# Cr\u00e8me\nIt needs a torch.\n"))
    folder = paths.survey(tmp_path, report := Report())
    found = [each.news(set()).text.split() for each in memory_files.read(folder, [])["all"]]
    assert (found, report) == ([["tags:", "oven"], ["Cr\u00e8me", "It", "needs", "a", "torch."]], Report())


records = st.lists(st.fixed_dictionaries({"message": soup("{", "}", '{"a":', ",", "x", most=6)}), max_size=5)


def source_of(folder, text):
    (folder / "f").write_text(text)
    return Source(folder / "f", "f", report := Report()), report


@holds_for(records, st.integers(1, 11), st.integers(0, 5), st.sampled_from(["", "\n"]), st.booleans())
def test_a_torn_line_is_reported_and_costs_no_other_record(tmp_path, whole, kept, at, ending, is_ascii):
    lines = [json.dumps(each, ensure_ascii=is_ascii) + "\n" for each in whole]
    lines.insert(at, '{"message": "torn"}'[:kept] + ending)
    source, report = source_of(tmp_path, "".join(lines))
    assert [each.fields for each in source.lines("message")] == whole
    assert [each.where for each in report.skipped] == [f"f, line {min(at, len(whole)) + 1}"]


@holds_for(records, st.floats(0, 1))
def test_a_file_that_is_cut_off_gives_every_record_before_the_cut(tmp_path, whole, share):
    parts = [f'"T-{n}": {json.dumps(each)}' for n, each in enumerate(whole)]
    text = "{" + ", ".join(parts) + "}"
    source, report = source_of(tmp_path, cut := text[: round(share * len(text))])
    found = [(each.name, each.fields) for each in source.entries("message")]
    assert found == [(f"T-{n}", each) for n, each in enumerate(whole) if parts[n] in cut]
    assert bool(report.skipped) == (cut != text)


WHEN = "2025-01-02T03:04:05"
STORE = {
    "tenders.json": {"T-1": {"id": "T-1", "title": "t", "status": "closed", "created": WHEN, "awarded_to": "a"}},
    "altruism.json": {"a": {"altruism": 1, "self": 2, "events": 1, "last": {"ts": WHEN}}},
    "edges.json": [{"source": "a", "target": "b", "label": "l", "ts": WHEN}],
    "outcomes.jsonl": [{"tender": "T-1", "agent": "a", "evidence": "e", "ts": WHEN}],
    "inbox.jsonl": [{"id": "M-1", "from": "a", "to": "b", "message": "m", "ts": WHEN, "read": True}],
    "board.jsonl": [{"id": "P-1", "from": "a", "message": "m", "ts": WHEN, "tags": ["t"]}],
    "decisions-outbox.jsonl": [{"scenario": "s", "confidence": 1, "entities": ["e"], "metadata": {"k": 1}}],
    "context-graph.json": {
        "nodes": [
            {"id": "d", "type": "decision", "properties": {"scenario": "s", "timestamp": 1e9}},
            {"id": "e", "type": "thing", "properties": {"content": "c"}},
        ],
        "edges": [{"id": "x", "source_id": "d", "target_id": "e", "type": "uses", "weight": 1}],
    },
}


@holds_for(st.sampled_from(list(STORE)).flatmap(lambda name: st.tuples(st.just(name), damaged(STORE[name]))))
def test_one_damaged_value_stops_no_import_of_the_rest(tmp_path, damage):
    for name, content in (STORE | dict([damage])).items():
        is_lines = name.endswith("l") and isinstance(content, list)
        (tmp_path / name).write_text("\n".join(map(json.dumps, content)) if is_lines else json.dumps(content))
    found = importer.read(paths.survey(tmp_path, Report()))
    assert all(record.model_dump_json() for _, record in found)
    assert {where.partition(",")[0] for where, _ in found} >= STORE.keys() - {
        damage[0],
        "outcomes.jsonl",
        "decisions-outbox.jsonl",
    }


moments = st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001


@holds_for(moments, moments, st.sampled_from(["%Y-%m-%d", "%-d %B %Y", "%b %-d, %Y", "%B %Y", "%Y-%m", "in %Y"]))
def test_a_date_names_a_period_that_holds_it(moment, now, spelling):
    question = f"What broke {moment.strftime(spelling)}?"
    start, end = dates.named_in(question, now)
    assert start <= moment < end and dates.without_period(question) == "what broke ?"


TIMES = (
    "last |this |in |past |999 |0 |31 |a few |years |week |day |ago |february |sept |2024|-13|-02|-30|winter |monday "
)


@holds_for(soup(*TIMES.split("|"), most=6), moments)
def test_any_period_runs_forwards(question, now):
    period = dates.named_in(question, now)
    assert period is None or period[0] < period[1]


@holds_for(soup("not ", "port ", "80", "-f", "MEM-1", "before x, ", "now ", "is ", "<", "on ", "n't"), phrases)
def test_a_claim_says_the_same_as_itself_and_sameness_is_mutual(one, other):
    assert sameness.says_the_same(one, one) and not sameness.updates(one, one)
    assert sameness.says_the_same(one, one + other) == sameness.says_the_same(one + other, one)
    assert all(0 < len(word) <= 64 and not word.isspace() for word in search_terms.words(one))


@holds_for(
    st.lists(st.tuples(st.sampled_from(["lesson", "fact"]), phrases), max_size=5),
    st.sampled_from(["{}: {}", "- **{}:** {}", "1. {} learned: {}", "> _{}_: {}", "## {}s\n- {}"]),
)
def test_a_reports_claims_come_back_however_they_are_dressed(claims, dress):
    claims = [(kind, f"Pin compilers {text}") for kind, text in claims]
    report = report_markers.read(
        "\n\n".join(["Done.", *(dress.format(kind.upper(), text) for kind, text in claims)]), []
    )
    assert (report.account, [(each.kind, each.text) for each in report.claims]) == ("Done.", claims)


@holds_for(soup("lesson", "fact", "goal", "thread", "s", ":", " (x)", "\n- ", "pin gcc ", "[MEM-1]", "**", "#"))
def test_any_report_gives_only_claims_of_known_kinds(text):
    found = report_markers.read(text, ["pin clang"])
    assert all(each.kind in ("lesson", "fact", "thread") and each.text.strip() for each in found.claims)


@holds_for(st.integers(0, 10**18 - 1), soup("mem-", "1", "9" * 20, "-", most=3))
def test_a_memorys_id_comes_back_and_any_other_is_refused(number, text):
    assert number_of(id_of(number).lower()) == number
    with or_refused("MEM-12"):
        assert 0 <= number_of(text) < 2**63


@holds_for(soup("token", "=", ": ", "Bearer ", "://u:", "@", "sk-", "password ", "A1b2" * 3, most=8), words)
def test_a_key_is_hidden_in_any_text_and_what_follows_its_line_stays(text, word):
    key = "ghp_" + "A1b2" * 9
    scrubbed = redaction.scrub(f"{text} {key}\n\n. {word}")
    assert key not in scrubbed and REDACTED in scrubbed and scrubbed.endswith(f". {word}")
