"""What the docs name exists: pages, headings, commands, options, settings and keys."""

import re
import shlex
import subprocess
from functools import cache

import pytest
import typer
from markdown_it import MarkdownIt

import tenderhall
from tenderhall_agents.agent_settings import AgentConfig
from tenderhall_constitution.charter_schema import Charter
from tests.manual import reference
from tests.support.commands import every_command, is_group, options_of
from tests.support.hall import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = every_command()
OF_OTHER_PROGRAMS = {"A2A_TCK", "GITHUB_TOKEN", "JAVA_HOME", "NO_COLOR", "TEXTUAL_THEME"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@cache
def blocks_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def inline(page, kind):
    return [child for block in blocks_of(page) for child in block.children or [] if child.type == kind]


def targets_in(page):
    found = [each.attrs["href"] for each in inline(page, "link_open")] + [e.attrs["src"] for e in inline(page, "image")]
    return [target for target in found if "://" not in target]


def anchors_of(page):
    """As GitHub makes them."""
    blocks = blocks_of(page)
    headings = [blocks[n + 1].content for n, block in enumerate(blocks) if block.type == "heading_open"]
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@cache
def sources():
    """Of the product, by path."""
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", ":!tests", ":!docs", ":!requirements"], cwd=ROOT, text=True
    )
    paths = [ROOT / name for name in listed.split("\0") if name not in ("", "README.md")]
    return {path: path.read_text(errors="replace") for path in paths if path.is_file()}


@each_page
def test_links_resolve(page):
    for target in targets_in(page):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists() and (not anchor or anchors_of(path).count(anchor) == 1), target


def test_the_readme_lists_every_page_and_the_source_names_none_that_is_gone():
    assert set(PAGES[1:]) <= {ROOT / target for target in targets_in(PAGES[0])}
    named = {ROOT / name for text in sources().values() for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert named and named <= set(PAGES)


def calls_in(script):
    """The words of each `tenderhall` command in it."""
    for call in re.findall(r"(?:^|[(&|] ?)(tenderhall .*)", script.replace("\\\n", " "), re.MULTILINE):
        for part in re.split(r" && (?=tenderhall )|\)\"| [|>] ", call):
            if part.startswith("tenderhall "):
                yield shlex.split(part, comments=True)


def command_and_rest(words):
    depth = max(n for n in range(1, len(words) + 1) if " ".join(words[:n]) in COMMANDS)
    return COMMANDS[" ".join(words[:depth])], words[depth:]


def problem_with(words, *, is_whole):
    """In a sentence, a command may lack its arguments, and have names in capitals for values."""
    command, rest = command_and_rest(words)
    if is_group(command) and rest and re.match("[a-z]", rest[0]):
        return f"there is no command {rest[0]}"
    flags = {"--help", *(flag for each in options_of(command) for flag in (*each.opts, *each.secondary_opts))}
    if unknown := [word for word in rest if re.match("--?[a-z]", word) and word.partition("=")[0] not in flags]:
        return f"there is no option {unknown[0]}"
    if is_whole and not is_group(command):
        try:
            command.make_context(command.name, rest)
        except typer.TyperException as error:
            return error.format_message()
    return ""


@each_page
def test_commands_parse(page):
    scripts = [block.content for block in blocks_of(page) if block.type == "fence" and block.info == "sh"]
    spans = [each.content for each in inline(page, "code_inline")]
    groups = [words.partition(" ")[2] for words, command in COMMANDS.items() if is_group(command)]
    spans += [f"tenderhall {span}" for span in spans if re.match(rf"({'|'.join(groups[1:])}) [a-z]", span)]
    for texts, is_whole in ((scripts, True), (spans, False)):
        for words in (words for text in texts for words in calls_in(text)):
            assert not (problem := problem_with(words, is_whole=is_whole)), f"{shlex.join(words)}: {problem}"


@pytest.mark.parametrize(
    "line",
    [
        "tenderhall tender nwe Title",
        "tenderhall down && tenderhall up --locale",
        'echo "$(tenderhall agent token)"',
        "tenderhall tender new Title \\\n  --attempts many",
    ],
)
def test_a_wrong_command_would_be_noticed(line):
    assert any(problem_with(words, is_whole=True) for words in calls_in(line))


def test_the_list_of_commands_is_current():
    assert reference.PAGE.read_text() == reference.page_as_it_should_be(), "run `python -m tests.manual`"


def test_every_variable_that_is_named_is_read():
    product = "\n".join(text for path, text in sources().items() if path.name != ".env.example").upper()
    known = set(re.findall(r"\w+", product + (ROOT / "tests/chaos/test_chaos.py").read_text()))  # for its seeds
    # The page on syndicate-os also names those of its variables that are not read.
    pages = [page for page in PAGES if page.name != "syndicate-os.md"]
    docs = "\n".join(path.read_text() for path in (*pages, ROOT / ".env.example"))
    named = set(re.findall(r"\b[A-Z][A-Z0-9]+(?:_[A-Z0-9]+)+\b", docs))
    # These are made from the name of a harness or a provider.
    unknown = {name for name in named - known if not re.search("_(BIN|BASE_URL|KEY)$", name)}
    assert unknown - OF_OTHER_PROGRAMS == set()


def keys_under(heading):
    section = (ROOT / "docs/configuration.md").read_text().partition(f"\n## {heading}\n")[2].partition("\n#")[0]
    return {key for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE) for key in re.findall(r"`(\w+)", cell)}


def test_the_tables_have_every_key_and_every_public_name():
    assert keys_under("agent.toml") == {"format", *AgentConfig.model_fields}
    assert keys_under("The charter") == {"format", *Charter.model_fields}
    assert set(tenderhall.__all__) <= {each.content for each in inline(ROOT / "docs/api.md", "code_inline")}
