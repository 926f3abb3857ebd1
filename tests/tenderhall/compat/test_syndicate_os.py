"""Stores as syndicate-os leaves them, damage included."""

import json
import os
from datetime import UTC, datetime

import pytest

from tenderhall.compat.syndicate_os import importer, memory_files, paths
from tenderhall.compat.syndicate_os.report import Report
from tenderhall.config.location import own_hall
from tenderhall_base.errors import Invalid
from tests.support import memory, tools
from tests.support.in_process import InProcessHall
from tests.support.provenance import assert_sound

DECISION = "5d0c1f0e-8a53-4c3b-9a57-0d1f6f0c2b11"


def at(minute):
    return f"2025-03-01T10:{minute:02}:00.000000+00:00"


def post(name, minute, message="hello", sender="ada", **more):
    fields = {"to": "board", "message": message, "tags": [], "mission_id": "", "reply_to": "", "ts": at(minute)}
    return {"id": name, "from": sender, **fields, **more}


def mail(name, minute, to, message, read=False, sender="ada"):
    return {"id": name, "from": sender, "to": to, "message": message, "mission_id": "", "ts": at(minute), "read": read}


def tender(number, minute, status, holder="", **more):
    told = {"title": f"Job {number}", "lane": "general", "item": "", "acceptance": "", "evidence": ""}
    people = {"created_by": "ada", "claimed_by": holder, "awarded_to": ""}
    times = {"created": at(minute), "updated": at(minute + 5)}
    return {"id": f"TENDER-{number}", "status": status, **told, **people, **times, **more}


def outcome(number, minute, agent, evidence):
    return {"tender": f"TENDER-{number}", "agent": agent, "evidence": evidence, "ts": at(minute)}


def balance(altruism, own, events):
    last = {"amount": 1, "kind": "altruism", "note": "", "ts": at(30)}
    return {"altruism": altruism, "self": own, "events": events, "last": last}


def lines(*records):
    return "".join(each if isinstance(each, str) else json.dumps(each) + "\n" for each in records)


def by_id(*tenders):
    return json.dumps({each["id"]: each for each in tenders}, indent=2)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def read(folder, files):
    report = Report()
    return [record for _, record in importer.read(paths.survey(write(folder, files), report))], report


def said(remarks):
    return "\n".join(f"{each.where}: {each.why}" for each in remarks)


TENDERS = [
    tender(1, 1, "closed", "bob", title="Mend the gutter", evidence="The gutter needed a new bracket."),
    tender(2, 10, "claimed", "bob"),
    tender(3, 11, "minted", title="Half \ud83d an emoji"),
    tender(4, 12, "closed", created_by=""),
    tender(5, 13, "claimed", ""),
]
CHOSEN = {"category": "ops", "scenario": "Choose a ladder", "reasoning": "It is tall", "outcome": "Aluminium"}
CHOSEN |= {"confidence": 0.8, "decision_maker": "ada"}
GRAPH = {
    "nodes": [
        {"id": DECISION, "type": "decision", "properties": CHOSEN | {"timestamp": 1740823380.0, "dissent": ["bob"]}},
        {"id": "TENDER-1", "type": "entity", "properties": {"name": "TENDER-1", "content": "TENDER-1"}},
        {"id": "maker_ada", "type": "decision_maker", "properties": {}},
        {"id": "shed", "type": "place", "properties": {"content": "The shed", "locked": True}},
    ],
    "edges": [
        {"id": "e1", "source_id": DECISION, "target_id": "TENDER-1", "type": "involves", "weight": 1},
        {"id": "e2", "source_id": DECISION, "target_id": "maker_ada", "type": "made_by", "weight": 1},
        {"id": "e3", "source_id": "shed", "target_id": "garden", "type": "lies_in", "weight": 1},
    ],
}
STORE = {
    "data/tenders.json": by_id(*TENDERS) + '"updated": "x"\n  }\n}',
    "data/outcomes.jsonl": lines(
        outcome(1, 3, "cat", "an early try"),
        outcome(1, 6, "bob", "The gutter needed a new bracket."),
        outcome(2, 2, "cat", "for an earlier TENDER-2"),
        outcome(4, 17, "?", ""),
        outcome(99, 4, "cat", "for a tender that is gone"),
    ),
    "data/board.jsonl": lines(
        post("aaaaaaaaaaa1", 1, "root", mission_id="m1"),
        '{"id": "torn", "from": "ada", "mess',
        post("aaaaaaaaaaa2", 2, "glued \udc00", "bob", reply_to="aaaaaaaaaaa1", mission_id="TENDER-1"),
        post("aaaaaaaaaaa3", 2, "dangling", "", reply_to="nowhere"),
    ),
    "data/inbox.jsonl": lines(
        mail("M-1", 1, "bob", "first", read=True),
        mail("M-1", 2, "bob", "ada→bob::EXEC::REQ::second::PRI:high"),
        mail("M-2", 3, "ALL", "to everyone", sender="operator"),
        mail("M-3", 4, "LANE:NONE", "to a lane"),
    ),
    "data/acks.jsonl": lines(
        {"tender": "TENDER-1", "agent": "bob", "action": "claim", "ts": at(2)},
        {"agent": "bob", "mission_id": "m1", "ts": at(2)},
    ),
    "data/altruism.json": json.dumps({"ada": balance(4, 0, 4), "bob": balance(2.5, 1, 3), "?": balance(2, 0, 1)}),
    "data/edges.json": "",
    "semantica/context-graph.json": json.dumps(GRAPH),
    "semantica/decisions-outbox.jsonl": lines(CHOSEN, CHOSEN | {"scenario": "Only in the outbox"}),
    "memories/MEMORY.md": "# House\nThe stopcock is under the stairs.\n",
    "profiles/bob/memories/2025-02-01.md": "The van needs diesel.\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_whole_lines_are_found_among_torn_ones(tmp_path, encoding, ending):
    text = lines(post("a", 1, '{"message": "café"}'), '{"id": "t", "tags": [', post("b", 2), "\x00\x00\n", '{"id": "u')
    records, report = read(tmp_path, {"board.jsonl": text.replace("\n", ending).encode(encoding)})
    assert [(each.id, each.message) for each in records] == [("a", '{"message": "café"}'), ("b", "hello")]
    assert [each.where for each in report.skipped] == [f"board.jsonl, line {n}" for n in (2, 3, 4)]


def test_a_file_that_is_cut_anywhere_gives_its_whole_records(tmp_path):
    text = by_id(*TENDERS[:3])
    for length in range(1, len(text), 37):
        records, report = read(tmp_path, {"tenders.json": text[:length]})
        assert [each.id for each in records] == [f"TENDER-{n + 1}" for n in range(text[:length].count("  }"))]
        assert "torn" in said(report.skipped)


def test_a_torn_ledger_keeps_its_names(tmp_path):
    records, _ = read(tmp_path, {"altruism.json": STORE["data/altruism.json"][:-30]})
    assert [(each.agent, each.totals["altruism"]) for each in records] == [("ada", 4), ("bob", 2.5)]


def test_an_id_that_a_file_has_twice_gives_two_tenders(tmp_path):
    twice = by_id(tender(1, 1, "closed", "bob"))[:-2] + "," + by_id(tender(1, 20, "closed", "bob"))[1:]
    closes = lines(outcome(1, 6, "bob", "first"), outcome(1, 25, "cat", "second"))
    records, report = read(tmp_path, {"tenders.json": twice, "outcomes.jsonl": closes})
    assert [(each.closed_by, each.evidence) for each in records] == [("bob", "first"), ("cat", "second")]
    assert not report.skipped


def test_odd_values_are_mended_or_skipped_and_always_reported(tmp_path):
    board = lines(post("a", 1, "x" * 200_000, "a\nb", ts="yesterday"), post("b", 1, 7, None, tags="t", ts=1740823200))
    tenders = json.dumps({"TENDER-1": tender(1, 1, "done"), "TENDER-2": 3})
    ledger = '{"ada": {"altruism": NaN}, "bob": {"altruism": -1}}'
    records, report = read(tmp_path, {"board.jsonl": board, "tenders.json": tenders, "altruism.json": ledger})
    assert [(each.sender, len(each.message), each.tags) for each in records] == [("a b", 100_000, []), ("", 1, ["t"])]
    assert records[1].at == datetime(2025, 3, 1, 10, tzinfo=UTC)
    assert all(why in said(report.changed) for why in ("is no time ('yesterday')", "cut from 200,000", "'a b' here"))
    assert len(report.skipped) == 4 and "status: Input should be 'minted'" in said(report.skipped)


def test_a_folder_that_is_not_one_store_is_refused(tmp_path):
    for folder, complaint in (
        (tmp_path / "absent", "is not a folder"),
        (write(tmp_path / "other", {"README.md": "Hello"}), "holds no data"),
        (write(tmp_path / "two", {"a/board.jsonl": "", "b/board.jsonl": ""}), "a/board.jsonl and b/board.jsonl"),
    ):
        with pytest.raises(Invalid, match=complaint):
            paths.survey(folder, Report())


def test_a_memory_file_belongs_to_the_agent_whose_folder_it_is_in(tmp_path):
    files = {"memories/a.md": "a", "memories/Bob/b.md": "b", "profiles/eve/memories/c.md": "c", "docs/d.md": "d"}
    found = memory_files.read(paths.survey(write(tmp_path, files), Report()), ["bob"])
    assert {owner: each.news(set()).text for owner, (each,) in found.items()} == {"all": "a", "bob": "b", "eve": "c"}


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    """It has a TENDER-1 of its own, and an agent that would take any work."""
    tools.memory()
    with InProcessHall(tmp_path_factory.mktemp("importer"), MEMORY_ENABLED="true") as own:
        own.up().client.mint("Ours")
        own.client.post("from today")
        own.add_agent("echo working", lane="general")
        yield own


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return write(tmp_path_factory.mktemp("store"), STORE)


@pytest.fixture(scope="module")
def report(hall, store):
    return Report.model_validate_json(hall.cli("import", "syndicate-os", store, "--json").stdout)


def again(hall, store):
    report = importer.bring_over(store, own_hall(hall.home))
    return {kind: tally.imported for kind, tally in report.counts.items() if tally.imported}, report


def scores(hall):
    return {row.agent: (row.altruism, row.own, row.events) for row in hall.client.scoreboard().scoreboard}


def test_the_report_counts_what_came_and_names_what_did_not(report):
    assert {kind: tally.imported for kind, tally in report.counts.items()} == {
        "tenders": 5,
        "outcomes": 2,
        "balances": 2,
        "posts": 3,
        "acks": 1,
        "mail": 4,
        "decisions": 2,
        "entities": 1,
        "relations": 1,
        "memories": 2,
    }
    expected = ["stray bytes", "line 1: TENDER-1 was closed again", "board.jsonl, line 2: it is torn", "edges.json: it"]
    assert all(why in said(report.skipped) for why in [*expected, "`?` is no agent"]) and len(report.skipped) == 5
    assert "TENDER-1 is TENDER-6 here" in said(report.changed)


def test_posts_keep_their_times_threads_and_order(hall, report):
    posts, cursor = [], None
    while not posts or cursor:  # one at a time, since two have the same time
        page = hall.client.board(limit=1, cursor=cursor)
        posts, cursor = posts + page.messages, page.next
    assert [each.message for each in posts] == ["from today", "dangling", "glued \ufffd", "root"]
    assert (posts[2].ts, posts[2].mission_id, posts[1].sender) == (at(2), "TENDER-6", "?")
    assert hall.client.threads().threads[0].replies[0].id == "aaaaaaaaaaa2"


def test_tenders_keep_their_state_and_start_nothing(hall, report):
    found = {each.id: (each.status, each.holder) for each in hall.client.tenders().tenders}
    states = [("minted", ""), ("claimed", "bob"), ("minted", ""), ("closed", ""), ("minted", ""), ("closed", "bob")]
    assert found == {f"TENDER-{n}": state for n, state in enumerate(states, 1)}
    assert not any(hall.client.tender(name).runs or hall.client.tender(name).auto for name in found)
    assert (hall.client.tender("TENDER-6").created, hall.client.tender("TENDER-6").updated) == (at(1), at(6))
    outcomes = [(each.tender, each.agent) for each in hall.client.outcomes().outcomes]
    assert outcomes == [("TENDER-4", "?"), ("TENDER-6", "bob"), ("lost TENDER-99", "cat"), ("lost TENDER-2", "cat")]


def test_mail_is_all_there_and_asks_nothing(hall, report):
    inbox = [(each.id, each.sender, each.read, each.request) for each in hall.client.inbox("bob").inbox]
    unread = [("M-2", "operator of syndicate-os", False, None), ("M-1-2", "ada", False, None)]
    assert inbox == [*unread, ("M-1", "ada", True, None)]
    assert hall.alerts("to a lane")


def test_provenance_and_memory_follow(hall, report):
    assert_sound(hall.provenance())
    assert hall.http.get(f"{hall.provenance_url}/audit").json()["valid"]
    story = hall.http.get(f"{hall.provenance_url}/why/TENDER-6").json()["lines"]
    assert [line["ts"] for line in story if "learned" not in line["text"]] == [at(1), at(3), at(6)]
    assert "Someone posted TENDER-4" in hall.http.get(f"{hall.provenance_url}/why/TENDER-4").text
    assert DECISION in str(story) and "Dissent" in str(story)
    memory.await_idle(hall)
    assert hall.http.get(f"{hall.provenance_url}/health").json()["parked"] == memory.health(hall)["parked"] == []
    assert "stopcock" in memory.recall(hall, "ada", "where is the stopcock")[0]["text"]
    assert "bracket" in memory.recall(hall, "bob", "mend the gutter")[0]["text"]
    assert [each["at"][:10] for each in memory.dump(hall, "bob") if "diesel" in each["text"]] == ["2025-02-01"]
    assert "diesel" not in str(memory.recall(hall, "ada", "what does the van need"))
    assert (
        hall.search.get("/search", params={"q": "gutter bracket"}).json()["results"][0]["path"] == "outcomes/TENDER-6"
    )


def test_a_second_import_changes_nothing(hall, store, report):
    (note,) = [each for each in memory.dump(hall, "bob") if "diesel" in each["text"]]
    memory.ok(hall.core.post(f"/memories/{note['id']}/forget"))
    for path in store.rglob("*"):
        os.utime(path, (2e9, 2e9))
    head = hall.client.events().head
    imported, second = again(hall, store)
    assert imported == {} and hall.client.events().head == head
    assert {k: v.known for k, v in second.counts.items()} == {k: v.imported for k, v in report.counts.items()}
    assert scores(hall) == {"ada": (4, 0, 4), "bob": (2.5, 1, 3)}


def test_what_syndicate_os_has_paid_for_is_not_paid_again(hall, report):
    hall.client.ack("m1", agent="bob")
    hall.client.reject("TENDER-6", "It leaks")
    hall.client.award("TENDER-6", "bob")
    hall.client.close_tender("TENDER-6", "Mended again")
    assert scores(hall) == {"ada": (4, 0, 4), "bob": (2.5, 1, 3)}
    hall.client.close_tender("TENDER-2", "Done at last")
    assert hall.credits("TENDER-2") == [("bob", "altruism", 2)]


def test_a_later_import_brings_only_the_news(hall, store, report):
    moved = [TENDERS[n] | {"status": "closed", "claimed_by": "cat", "updated": at(50)} for n in (1, 2)]
    news = {
        "data/tenders.json": by_id(TENDERS[0], *moved, *TENDERS[3:]),
        "data/altruism.json": json.dumps({"ada": balance(5, 0, 5), "bob": balance(1, 0, 1)}),
    }
    imported, later = again(hall, write(store, news))
    assert imported == {"tenders": 1, "balances": 1} and hall.client.tender("TENDER-3").status == "closed"
    assert "TENDER-2 has moved on here" in said(later.skipped) and "higher balance" in said(later.skipped)
    assert scores(hall) == {"ada": (5, 0, 5), "bob": (4.5, 1, 4)}
    assert hall.client.mint("Next").id == "TENDER-7"


def test_an_outcome_counts_once_whichever_import_lacks_its_tender(hall, report, tmp_path):
    def listed():
        return sorted(
            each["tender"] for each in hall.http.get("/outcomes").json()["outcomes"] if each["agent"] == "dot"
        )

    early, late = tender(40, 20, "closed", "dot"), tender(41, 20, "closed", "dot")
    closings = lines(outcome(40, 21, "dot", "A first try."), outcome(40, 25, "dot", "Swept."))
    closings += lines(outcome(41, 22, "dot", "Too soon."), outcome(41, 25, "dot", "Varnished the banister."))
    again(hall, write(tmp_path, {"tenders.json": by_id(early), "outcomes.jsonl": closings}))
    assert listed() == ["TENDER-40", "lost TENDER-41", "lost TENDER-41"]
    again(hall, write(tmp_path, {"tenders.json": by_id(late)}))
    assert listed() == ["TENDER-40", "TENDER-41"]
    assert hall.http.get("/outcomes/stats").json()["by_agent"]["dot"] == 2
    memory.await_idle(hall)
    found = hall.search.get("/search", params={"q": "varnished banister"}).json()["results"]
    assert [each["path"] for each in found if "banister" in str(each)] == ["outcomes/TENDER-41"]


def test_a_memory_file_that_has_grown_brings_only_its_new_lines(hall, report, tmp_path):
    def live():
        return [each for each in memory.dump(hall, "all") if each["text"].startswith("Shed")]

    text = "# Shed\n- The key is under the pot.\n"
    again(hall, write(tmp_path, {"memories/shed.md": text}))
    memory.ok(hall.core.post(f"/memories/{live()[0]['id']}/forget"))
    for line in ("- The mower needs oil.\n", "\nWasps nest in May.\n", ""):
        again(hall, write(tmp_path, {"memories/shed.md": (text := text + line)}))
    assert sorted(each["text"] for each in live()) == ["Shed\n- The mower needs oil.", "Shed\nWasps nest in May."]
    again(hall, write(tmp_path, {"memories/copy.md": f"{text}So do hornets.\n"}))
    assert ["pot" in each["text"] for each in live() if "hornets" in each["text"]] == [True]
