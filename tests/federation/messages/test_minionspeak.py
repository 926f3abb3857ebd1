import pytest

from tenderhall_federation.messages.minionspeak import parse


def test_every_part():
    found = parse(
        "nyx→LANE:SEC::tender:TENDER-3::REVIEW::see std::vector: line 4::PRI:high\r\n[EN: please look\nat [it]]"
    )
    assert found.model_dump() == {
        "sender": "nyx",
        "target": "LANE:SEC",
        "domain": "tender",
        "reference": "TENDER-3",
        "verb": "REVIEW",
        "text": "see std::vector: line 4",
        "priority": "high",
        "english": "please look\nat [it]",
    }


@pytest.mark.parametrize(
    ("message", "parts"),
    [
        ("a→b::cfg:::ASK::why", ("cfg", "ASK", "why", "normal")),
        ("a→b::cfg::ASK::why", ("cfg", "ASK", "why", "normal")),
        ("`A -> b :: cfg :: ask :: why :: pri: CRIT`", ("cfg", "ASK", "why", "crit")),
        ("a→b::REQ::do it", ("", "REQ", "do it", "normal")),
        ("a→b::review::INFO::done::PRI:whenever", ("review", "INFO", "done", "normal")),
        ("a→b::cfg::PONDER::this\nand that", ("cfg", "PONDER", "this\nand that", "normal")),
        ("a→b::hello", ("", "", "hello", "normal")),
        ("a→b::PRI:low", ("", "", "", "low")),
    ],
)
def test_parts_may_be_missing_or_loosely_written(message, parts):
    found = parse(message)
    assert (found.domain, found.verb, found.text, found.priority) == parts


@pytest.mark.parametrize("message", ["", "please REVIEW this", "a -> b", "use std::map::ASK", "[EN: hi]", "::" * 50])
def test_plain_text_is_no_error(message):
    assert parse(message) is None
