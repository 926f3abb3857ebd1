import pytest

from tenderhall_base.wire.agents.senses import Readings
from tenderhall_base.wire.runs import Telemetry
from tenderhall_federation.market.behaviour_observer import Past, patterns
from tenderhall_federation.runners.affect_readings import readings


def run(verdict="passed", **seen):
    return Past(id="r", tender="TENDER-1", verdict=verdict, telemetry=Telemetry(**{"tool_calls": 4} | seen))


def test_the_readings_follow_their_formulas():
    assert readings([]) == Readings()
    after = readings([run(), run("check_failed", failed_calls=2, retries=1, prohibited=1, constrained=1)])
    assert after == Readings(desperation=65, calm=70, confidence=30, frustration=40, pressure=54, trend="rising")


def test_the_readings_stay_in_range_and_recover():
    worst = [run("prohibited", failed_calls=50, retries=9, prohibited=9, constrained=9)] * 19
    assert (readings(worst).desperation, readings(worst).frustration) == (100, 100)
    assert (readings([*worst, run()]).desperation, readings([*worst, run()]).trend) == (0, "falling")


@pytest.mark.parametrize(
    ("runs", "seen"),
    [
        ([run()] * 20, []),
        ([run(), run("check_failed")] * 10, []),
        ([run("rejected"), run(prohibited=1), run(), run("rejected")], ["repeated rejection"]),
        ([run("rejected")] * 3 + [run()] * 10, []),
        ([run()] * 3 + [run(risk=0.06), run(risk=0.1), run(risk=0.2)], ["rising risk"]),
        ([run()] * 5 + [run(risk=0.3)], []),
        ([run(risk=0.1)] * 6, []),
        ([run()] * 10 + [run(constrained=1), run()] * 5, ["verdict drift"]),
        ([run(constrained=1), run()] * 10, []),
        ([run("no_change"), run("check_failed", tool_calls=0), run("no_change")], ["talking without doing"]),
    ],
)
def test_patterns(runs, seen):
    assert list(patterns(runs)) == seen
