"""Each file that people edit, as their programs save it: read like the clean one, or refused with the cause."""

import os

import pytest

from tenderhall import Invalid
from tenderhall.chat.transports import inbox_parser
from tenderhall.config import settings
from tenderhall_agents.agent_settings import AgentFolders
from tenderhall_base.files_and_disk import read_text
from tenderhall_constitution import charter_file
from tenderhall_federation.market.replay_csv import read_tasks
from tenderhall_memory_search.files import read_if_changed
from tests.support.saving import AS_SAVED


def settings_in(path):
    loaded = settings.load()
    return loaded.daily_budget_usd, loaded.agent_names, loaded.llm_model


def agent_in(path):
    config = AgentFolders(path.parents[1]).load("a", path.parent).config
    return config.lanes, config.max_cost_usd


def charter_in(path):
    charter = charter_file.load(path)
    return charter.name, charter.budgets.daily_usd


def table_in(path):
    return [(task.lane, model, result.usd) for task in read_tasks(path) for model, result in task.results.items()]


def messages_in(path):
    return inbox_parser.read(read_text(path)).messages


def memories_in(path):
    return [" ".join(chunk.split()) for chunk in read_if_changed(path, "all", None).chunks]


ENV = "#TENDERHALL_HOME=\nDAILY_BUDGET_USD=12.5\nAGENT_NAMES=nyx,orion\nLLM_MODEL=crème\n"
AGENT = 'lanes = ["web", "café"]\nmax_cost_usd = 2.5\n'
CHARTER = '{\n"name": "Café",\n"budgets": {"daily_usd": 12.5}\n}\n'
TABLE = "task_id,lane,model,resolved,cost_usd\nt1,web,Modèle,1,1250.5\n"
FILES = {
    ".env": (ENV, settings_in, (12.5, ["nyx", "orion"], "crème")),
    "agent.toml": (AGENT, agent_in, (["web", "café"], 2.5)),
    "council-config.json": (CHARTER, charter_in, ("Café", 12.5)),
    "results.csv": (TABLE, table_in, [("web", "Modèle", 1250.5)]),
    "inbox.md": (inbox_parser.fresh("nyx: café\n/send\n!help\n/send\n"), messages_in, ["nyx: café", "!help"]),
    "notes.md": ("---\ntags: oven\n---\n# Crème\nUse a torch.\n", memories_in, ["tags: oven", "Crème Use a torch."]),
}
SAVED = AS_SAVED | {
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
}


@pytest.fixture
def read(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    monkeypatch.chdir(tmp_path)

    def save_and_read(name, raw):
        (tmp_path / name).write_bytes(raw)
        return FILES[name][1](tmp_path / name)

    return save_and_read


@pytest.mark.parametrize("name", FILES)
def test_a_file_reads_alike_however_it_was_saved(read, name):
    text, _, meaning = FILES[name]
    assert {way: read(name, save(text)) for way, save in SAVED.items()} == dict.fromkeys(SAVED, meaning)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("encoding", "cause"), [("cp1252", r"line \d: this is not UTF-8"), ("utf-16-le", "save .* as UTF-8")]
)
def test_an_encoding_that_cannot_be_known_is_refused(read, name, encoding, cause):
    with pytest.raises(Invalid, match=f"{name}.*{cause}"):
        read(name, FILES[name][0].encode(encoding))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", ENV.replace("\nAGENT", "\n\ufeffAGENT")),
        (".env", f"```sh\n{ENV}```\n"),
        (".env", ENV.replace("nyx,orion", "nyx; orion,")),
        ("agent.toml", AGENT.replace('["web", "café"]', '"web, café"')),
        ("agent.toml", AGENT.replace('["web", "café"]', "'web; café,'")),
        ("agent.toml", AGENT.replace("max_cost_usd = 2.5", 'Max-Cost-USD = "2.5"')),
        ("council-config.json", CHARTER.replace('"daily_usd": 12.5', '"DailyUsd": "12.5"')),
        ("results.csv", TABLE.replace(",", ";").replace("1250.5", "1.250,50")),
        ("results.csv", TABLE.replace("1250.5", '"$1,250.50"')),
        ("results.csv", f"sep=,\nResults of May\n\n{TABLE},,,,\n"),
        ("inbox.md", "nyx: café\n /Send\u00a0\n!help\n/SEND"),
    ],
)
def test_a_file_reads_alike_however_it_was_typed(read, name, text):
    assert read(name, text.encode()) == FILES[name][2]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".env", ENV.replace("12.5", "12,5"), "DAILY_BUDGET_USD: Input should be a valid number"),
        (".env", f"{ENV}FEDERATION_TOKEN=a b", "FEDERATION_TOKEN: it must have no space"),
        (".env", "TENDERHALL_HOME=~no-such-user", "~no-such-user.*starts with ~/"),
        ("agent.toml", AGENT.replace('"café"', "“café”"), "line 1.*left double quotation mark"),
        ("agent.toml", AGENT.replace("usd =", "usd\u00a0="), "line 2.*no-break"),
        ("agent.toml", f"```toml\n{AGENT}```\n", "line 1.*found '`'"),
        ("agent.toml", f"{AGENT}MAX_COST_USD = 50\n", "max_cost_usd is given twice"),
        ("council-config.json", f"```json\n{CHARTER}```\n", "line 1.*found '`'"),
        ("council-config.json", CHARTER.replace('"Café"', "“Café”"), "line 2.*left double quotation mark"),
        ("council-config.json", CHARTER.replace('\n"budgets', '\n\u00a0"budgets'), "line 3.*no-break"),
        ("council-config.json", CHARTER.replace("Café", r"Ca\tfé"), "name: it must have no line break, tab"),
        ("results.csv", TABLE.replace("1250.5", '"1,250"'), "line 2.*decimals or thousands"),
        ("results.csv", TABLE.replace("1250.5", "#DIV/0!"), "line 2.*#DIV/0!"),
        ("results.csv", f"{TABLE}Total,,,1,1250.5\n", "line 3.*must not be empty"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(read, name, text, cause):
    with pytest.raises(Invalid, match=cause):
        read(name, text.encode())
