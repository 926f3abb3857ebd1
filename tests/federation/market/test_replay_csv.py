import json

import pytest

from tenderhall import Invalid
from tenderhall_federation.market.estimates import Result
from tenderhall_federation.market.replay import Task
from tenderhall_federation.market.replay_csv import read_tasks
from tests.support.in_process import InProcessHall
from tests.support.saving import AS_SAVED

HEADER = "task_id,lane,model,resolved,cost_usd\n"
CLEAN = HEADER + "t1,web,ann,1,0.25\nt1,web,bo,0,\nt2,db,ann,0,1234.5\n"
TASKS = [
    Task("web", {"ann": Result(True, 0.25), "bo": Result(False, None)}),
    Task("db", {"ann": Result(False, 1234.5)}),
]


def read(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    return read_tasks(tmp_path / "t.csv")


@pytest.mark.parametrize("saved", AS_SAVED.values(), ids=AS_SAVED)
def test_as_editors_save_it(tmp_path, saved):
    assert read(tmp_path, saved(CLEAN)) == TASKS


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "Results of May\n,,,,\n" + CLEAN + ",,,,\n",
        '"Model","Task ID",note,Cost (USD),Resolved,Lane\n'
        'ann,t2,,"$1,234.50",FALSE,DB\nbo, t1 ,x,N/A,no,web\nANN,t1,,$0.25,True,Web',
        CLEAN + CLEAN,
    ],
)
def test_as_spreadsheets_save_it(tmp_path, text):
    assert read(tmp_path, text.encode()) == TASKS


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "needs a header"),
        (HEADER, "no rows"),
        ("task_id,lane,model,cost_usd\n", "lacks resolved"),
        (CLEAN + "t3,db,ann,maybe,1\n", "line 5: resolved must be"),
        (CLEAN + "t3,db,ann,,1\n", "line 5: resolved must be"),
        (CLEAN + "t3,db,ann,1,-1\n", "line 5: cost_usd must be"),
        (CLEAN + "t3,db,ann,1,inf\n", "line 5: cost_usd must be"),
        (CLEAN + "t3,db,ann,1,0,5\n", "line 5: it has 6 columns"),
        (CLEAN + 't3,db,ann,1,"1,234"\n', "decimals or thousands"),
        (CLEAN + "t1,web,ann,0,1\n", "line 5: ann has another result"),
        (CLEAN + "t1,db,cy,0,1\n", "line 5: the task t1 is in the lane"),
        (HEADER + "t1,web,ann,1,\n", "no cost at all"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, complaint):
    with pytest.raises(Invalid, match=complaint):
        read(tmp_path, text.encode())


def test_the_command_needs_no_hall(tmp_path):
    hall = InProcessHall(tmp_path)
    (tmp_path / "t.csv").write_text(CLEAN)
    found = json.loads(hall.cli("market", "replay", "t.csv", "--attempts", "2", "--orders", "1", "--json").stdout)
    assert (found["solved"], found["best_single"]["agent"]) == (0.5, "ann")
    assert "best single (ann)" in hall.cli("market", "replay", "t.csv", "--policy", "Best").stdout
    assert "cannot read" in hall.cli("market", "replay", "none.csv", ok=False).stderr
