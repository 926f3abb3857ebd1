"""Projects: how a repository is made ready for work, and what its tenders start from."""

import posixpath
import re
import shlex
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from tenderhall_base import repository_addresses
from tenderhall_base.addresses import listed_host, web_address
from tenderhall_base.config_files import listed
from tenderhall_base.redaction import without_keys
from tenderhall_base.text import REDACTED
from tenderhall_base.wire.common import Count, Line, Model, Name, Request, Text, Version
from tenderhall_base.wire.forge import ForgeStatus
from tenderhall_base.wire.market import Policy
from tenderhall_base.wire.runs import Holder
from tenderhall_base.wire.tenders import Attempts, Budget, Command, Globs
from tenderhall_base.wire.verdicts import ProofKind


def _inside(folder: str) -> str:
    normal = posixpath.normpath(folder)
    if normal.startswith("/") or normal.split("/")[0] == "..":
        raise ValueError("must be a relative path inside the repository")
    return "" if normal == "." else normal


def _settable(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if REDACTED in value:
            raise ValueError(f"{name} holds a key that the hall never stores; pass it on with RUN_ENV")
        if not (name.isascii() and name.isidentifier()):
            raise ValueError(f"{name[:100]!r} cannot name a variable; use letters, digits and underscores")
        if name.startswith("TENDERHALL_"):
            raise ValueError(f"{name} is the hall's own")
    return variables


def _key_address(text: str) -> str:
    """A key goes over plain HTTP only if its address says so."""
    url = web_address(text.strip() if "://" in text else f"https://{text.strip()}")
    if without_keys(text) != text or REDACTED in text or not re.search("[.:]", text):
        raise ValueError("name the host that gets the key here, and put the key itself into the home's .env")
    if "*" in listed_host(url) or "@" in url:
        raise ValueError("a key goes to one host, such as api.example.com")
    return url


def _not_the_halls(servers: dict[str, str]) -> dict[str, str]:
    for name, start in servers.items():
        if name == "tenderhall" or not re.fullmatch(r"[\w-]+", name, re.ASCII):
            raise ValueError(f"{name[:100]!r} cannot name a server; use letters, digits, - and _, but not tenderhall")
        if not shlex.split(start):
            raise ValueError(f"{name} needs a URL or a command")
        if REDACTED in start:
            raise ValueError(f"{name} holds a key that the hall never stores; give it as one of the keys")
        if is_a_url(start):
            listed_host(start)
    return servers


def is_a_url(server: str) -> bool:
    return server.startswith(("http://", "https://"))


Host = Annotated[Line, AfterValidator(listed_host)]
Folder = Annotated[Line, AfterValidator(_inside)]
Variables = Annotated[dict[Name, Command], Field(max_length=100), AfterValidator(_settable)]
Guessable = Literal["setup", "check"]
ProjectState = Literal["untried", "queued", "running", "ready", "failing"]


class Access(Model):
    """What the operator gives an agent or a project beyond the defaults."""

    model_config = ConfigDict(extra="forbid")

    hosts: Annotated[list[Host], BeforeValidator(listed), Field(max_length=100)] = Field(
        default=[], description="The sandbox may reach these. `localhost:PORT` is a port of the runner's host."
    )
    web_search: bool = False
    mcp_servers: Annotated[dict[Name, Line], Field(max_length=20), AfterValidator(_not_the_halls)] = Field(
        default={}, description="By name, each server's URL or the command that starts it."
    )
    keys: Annotated[
        dict[Name, Annotated[Line, AfterValidator(_key_address)]], Field(max_length=20), AfterValidator(_settable)
    ] = Field(default={}, description="By the variable that holds a key on the runner's host, the host that gets it.")

    def joined(self, other: "Access") -> "Access":
        return Access.model_construct(
            hosts=list(dict.fromkeys([*self.hosts, *other.hosts])),
            web_search=self.web_search or other.web_search,
            mcp_servers=self.mcp_servers | other.mcp_servers,
            keys=self.keys | other.keys,
        )


class TenderDefaults(Model):
    """What a tender of the project gets unless its poster says otherwise."""

    lane: Name = ""
    agent: Name = ""
    attempts: Attempts | None = None
    budget_usd: Budget | None = None
    policy: Policy | None = None
    proof: ProofKind | None = None
    protect: Globs = []
    review: bool = False


class ProjectChanges(Request):
    """Changes to a project. A null field changes nothing, and an empty set-up or check means that there is none."""

    setup: Command | None = None
    check: Command | None = None
    base: Line | None = Field(default=None, description="If empty, the branch that is checked out at each posting.")
    variables: Variables | None = None
    copy_in: Globs | None = Field(default=None, description="Ignored files to copy in, in `.gitignore` syntax.")
    defaults: TenderDefaults | None = None
    access: Access | None = None
    auto_merge: bool | None = Field(default=None, description="Land proven work, and resolve conflicts, unasked.")
    trust_guests: bool | None = Field(default=None, description="Believe guests' verdicts, with no second proof.")
    label: Name | None = Field(default=None, description="Issues that get this label become tenders. Empty for none.")
    pull_requests: bool | None = Field(default=None, description="Open a pull request for each piece of work, unasked.")
    revisions: Annotated[int, Field(ge=0, le=20)] | None = Field(
        default=None, description="How many revisions the comments and checks of one pull request may bring."
    )


class NewProject(ProjectChanges):
    """A project to add. If it exists already, it is changed and tried again."""

    repo: Line = Field(description="A git URL, or the absolute path of a repository or of a folder in one.")
    folder: Folder = Field(default="", description="The folder of a monorepo in which the set-up and the check run.")
    name: Annotated[Name, Field(pattern=r"^(\w[\w.-]*)?$")] = ""
    runner: Name = Field(default="", description="Which runner tries it. By default, the hall's own.")

    @model_validator(mode="after")
    def _names_a_repository(self) -> Self:
        repository_addresses.require_usable(self.repo)
        return self


class Project(Model):
    name: str
    repo: str
    folder: str = ""
    base: str = ""
    setup: str = ""
    check: str = ""
    variables: dict[str, str] = {}
    copy_in: list[str] = []
    defaults: TenderDefaults = TenderDefaults()
    access: Access = Access()
    auto_merge: bool = False
    trust_guests: bool = False
    label: str = ""
    pull_requests: bool = False
    revisions: int = 3
    forge: ForgeStatus = ForgeStatus()
    found_hosts: list[str] = Field(
        default=[], description="The sandbox may reach these too: its package clients' hosts, and its set-up's."
    )
    guessed: list[Guessable] = Field(default=["setup", "check"], description="What the operator has not given.")
    is_examined: bool = Field(default=False, description="A runner has looked for what was not given.")
    is_added: bool = Field(default=False, description="The operator added it. Otherwise its first tender did.")
    state: ProjectState = "untried"
    note: str = Field(default="", description="What its last try showed, and how to fix it.")
    log: list[str] = Field(default=[], description="The last lines that its last try printed.")
    log_length: int = Field(default=0, description="How many lines there have been.")
    updated: str = ""
    version: Version = ""

    @property
    def settled(self) -> bool:
        return self.state not in ("queued", "running")


class Projects(Model):
    projects: list[Project]


class Found(Model):
    """What a runner has learned by looking at a project's repository."""

    repo: Line
    folder: Folder
    base: Line
    setup: Command
    check: Command
    found_hosts: Annotated[list[Line], Field(max_length=1_000)] = []


class Preflight(Model):
    """An order to run a project's set-up and check once."""

    project: Project
    ticket: str
    seconds: float


class PreflightReply(Model):
    preflight: Preflight | None


class PreflightReport(Request):
    """A runner's progress on a preflight, which also renews its hold. The last report sets `is_ready`."""

    ticket: Name
    lines: Annotated[list[Line], Field(max_length=500)] = []
    length: Count = 0
    is_ready: bool | None = None
    note: Text = ""
    found: Found | None = None


class Baseline(Holder):
    """What a runner reports before it starts an agent."""

    found: Found
    check: Command = Field(description="The check that this run is held to.")
    commit: Line
    failure: Text = Field(default="", description="How the check fails on the base, if it does.")


class Leave(Model):
    may_start: bool
