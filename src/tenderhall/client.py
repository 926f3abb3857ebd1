"""A typed client for federation."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, RootModel

from tenderhall.config import settings
from tenderhall.config.location import locate
from tenderhall_base import repository_addresses
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.http.client import Connection, segment
from tenderhall_base.wire import tenders as wire
from tenderhall_base.wire.agents.roster import NewToken, Roster, Token
from tenderhall_base.wire.agents.senses import Senses
from tenderhall_base.wire.agents.trials import DEFAULT_TASKS, DEFAULT_TRIAL_USD, NewTrial, Trial, Trials
from tenderhall_base.wire.board import Board, Inbox, MarkRead, NewMail, NewPost, Sent, Threads
from tenderhall_base.wire.common import Done, Receipt, valid
from tenderhall_base.wire.events.log import Events
from tenderhall_base.wire.gates import Approval, Approvals, ApprovalState, CharterInForce
from tenderhall_base.wire.ledger import Ack, Acked, Outcomes, Scoreboard
from tenderhall_base.wire.market import MarketReport, NewBid, Pause, Paused, Policy, Resume, Resumed
from tenderhall_base.wire.merges import Merge, Merges
from tenderhall_base.wire.operations.status import FederationHealth
from tenderhall_base.wire.peers import Peer, PeerLimits, Peers, PeerToken
from tenderhall_base.wire.plans import StepChanges
from tenderhall_base.wire.projects import NewProject, Project, ProjectChanges, Projects
from tenderhall_base.wire.runs import Transcript
from tenderhall_base.wire.syncs import Imported, NewSync, Sync
from tenderhall_base.wire.tenders import DispatchTender, MergeQueue, Remark, Tender, Tenders, TenderSummary
from tenderhall_base.wire.verdicts import Listed, ProofKind

_LONG_POLL = 20.0


class Client:
    """A hall's client. With no `url`, it finds the hall as the command line does. Failures raise a `HallError`.

    A decision takes the `version` that you have read as `seen`. It then raises `Conflict` if that has changed since.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        if url is None:
            found = locate(settings.load())
            url, token = found.federation_url, found.token if token is None else token
        self._hall = Connection(url, token or "")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections. To close a tender, see `close_tender`."""
        self._hall.close()

    def health(self) -> FederationHealth:
        return self._hall.get("/health", FederationHealth)

    def mint(
        self,
        title: str,
        *,
        body: str = "",
        lane: str | None = None,
        acceptance: str = "",
        by: str = "",
        repo: str | os.PathLike[str] | None = None,
        base: str = "",
        check: str = "",
        protect: Sequence[str] = (),
        auto: bool = False,
        agent: str = "",
        attempts: int | None = None,
        budget_usd: float | None = None,
        budget_tokens: int | None = None,
        after: Sequence[str] = (),
        policy: Policy | None = None,
        priority: int = 0,
        deadline: datetime | None = None,
        bid_seconds: float = 0,
        review: bool = False,
        parent: str = "",
        inherit_check: bool = True,
        team: str = "",
        members: Sequence[str] = (),
        rounds: int | None = None,
        project: str = "",
        proof: ProofKind | None = None,
    ) -> Tender:
        """Creates a tender. Without `auto`, it waits for a claim or a dispatch. `team` names a team's format.

        Terms that are left out come from the project of `repo`, or from the one that `project` names.
        """
        if (members or rounds) and not team:
            raise Invalid("members and rounds need a team")
        new = valid(
            wire.NewTender,
            title=title,
            body=body,
            **{name: value for name, value in (("lane", lane), ("attempts", attempts)) if value is not None},
            project=project,
            proof=proof,
            acceptance=acceptance,
            by=by,
            repo=repository_addresses.located(repo) if repo else "",
            base=base,
            check=check,
            protect=protect,
            auto=auto,
            agent=agent,
            budget_usd=budget_usd,
            budget_tokens=budget_tokens,
            after=after,
            policy=policy,
            priority=priority,
            deadline=deadline,
            bid_seconds=bid_seconds,
            review=review,
            parent=parent,
            inherit_check=inherit_check,
            team={"format": team, "members": members, "rounds": rounds} if team else None,
        )
        given = RootModel[dict[str, Any]](new.model_dump(mode="json", exclude_unset=True))
        return self.tender(self._hall.post("/tenders", Receipt, given).id)

    def tender(self, tender_id: str) -> Tender:
        return self._hall.get(f"/tenders/{segment(tender_id)}", Tender)

    def tenders(self, *, status: str = "", limit: int = 50, cursor: str | None = None) -> Tenders:
        return self._hall.get("/tenders", Tenders, status=status, limit=limit, cursor=cursor)

    def wait(self, tender_id: str, *, timeout: float | None = None) -> Tender:
        """Waits until the tender has ended or needs a person. Raises TimeoutError after `timeout` seconds."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            patience = min(max(deadline - time.monotonic(), 0), _LONG_POLL)
            if (tender := self._hall.get(f"/tenders/{segment(tender_id)}", Tender, wait=patience)).settled:
                return tender
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{tender.id} is still {tender.status} after {timeout:g} s. {tender.note}".strip())

    def amend(
        self,
        tender_id: str,
        *,
        priority: int | None = None,
        deadline: datetime | None = None,
        policy: Policy | None = None,
        budget_usd: float | None = None,
        budget_tokens: int | None = None,
        after: Sequence[str] | None = None,
        repo: str | os.PathLike[str] | None = None,
        base: str | None = None,
        check: str | None = None,
        proof: ProofKind | None = None,
        protect: Sequence[str] | None = None,
        clear: Sequence[wire.Clearable] = (),
        seen: str = "",
    ) -> Tender:
        """Changes a tender's terms. A term that is None stays as it is, and one that `clear` names is removed."""
        budgets = {"budget_usd": budget_usd, "budget_tokens": budget_tokens}
        order = {"priority": priority, "deadline": deadline, "policy": policy, "after": after}
        place = {"repo": repository_addresses.located(repo) if repo else None, "base": base}
        terms = valid(
            wire.Amendment, check=check, proof=proof, protect=protect, clear=clear, **place, **order, **budgets
        )
        return self._act(tender_id, "amend", terms, seen)

    def recheck(self, tender_id: str, *, seen: str = "") -> Tender:
        """Has the tender's stored work judged again, without running an agent. `wait` gives the result."""
        return self._act(tender_id, "recheck", seen=seen)

    def approve(self, tender_id: str, *, seen: str = "") -> Tender:
        return self._act(tender_id, "approve", seen=seen)

    def refuse(self, tender_id: str, reason: str) -> Tender:
        """Refuses a tender as its holder. The tender then waits for the operator."""
        return self._act(tender_id, "refuse", valid(wire.Reasons, reason=reason))

    def override(self, tender_id: str, reason: str, *, seen: str = "") -> Tender:
        """Overrides an agent's refusal, or the input gate."""
        return self._act(tender_id, "override", valid(wire.Reasons, reason=reason), seen=seen)

    def bid(self, tender_id: str, price_usd: float, plan: str, *, agent: str = "") -> Tender:
        return self._act(tender_id, "bids", valid(NewBid, agent=agent, price_usd=price_usd, plan=plan))

    def claim(self, tender_id: str, agent: str = "") -> Tender:
        return self._act(tender_id, "claim", valid(wire.Claim, agent=agent))

    def award(self, tender_id: str, agent: str, *, by: str = "", seen: str = "") -> Tender:
        return self._act(tender_id, "award", valid(wire.Award, agent=agent, by=by), seen=seen)

    def close_tender(self, tender_id: str, evidence: str, *, branch: str = "", cost_usd: float | None = None) -> Tender:
        """Closes a tender, with the operator's token. With the holder's, it hands the work in for a check or review."""
        return self._act(tender_id, "close", valid(wire.Close, evidence=evidence, branch=branch, cost_usd=cost_usd))

    def accept(self, tender_id: str, reason: str = "", *, seen: str = "") -> Tender:
        return self._act(tender_id, "accept", valid(Remark, reason=reason), seen=seen)

    def reject(self, tender_id: str, reason: str = "", *, retry: bool = True, seen: str = "") -> Tender:
        """Rejects work that is in review. With the operator's token, it can also reject closed work."""
        return self._act(tender_id, "reject", valid(wire.Rejection, reason=reason, retry=retry), seen=seen)

    def revise(self, tender_id: str, text: str, *, budget_usd: float | None = None, seen: str = "") -> Tender:
        """Has the same agent go on from its work. `wait` gives the result."""
        return self._act(tender_id, "revise", valid(wire.Revision, text=text, budget_usd=budget_usd), seen=seen)

    def steer(self, tender_id: str, text: str) -> Tender:
        """Speaks to the running agent. Its run's `steers_read` shows when it has read the text."""
        return self._act(tender_id, "steer", valid(wire.Steer, text=text))

    def attach(self, tender_id: str, *, seen: str = "") -> Tender:
        """Takes the work over by hand. After `wait`, the last run has the `workspace` and the `conversation`."""
        return self._act(tender_id, "attach", seen=seen)

    def hand_back(self, tender_id: str) -> Tender:
        """Has the attached workspace stored and judged. `wait` gives the result."""
        return self._act(tender_id, "hand-back")

    def merge(self, tender_id: str, *, into: str = "", resolve: bool = False, seen: str = "") -> Tender:
        """Queues the merge. After `wait`, the tender's `merged` is set if the work has landed.

        With `resolve`, a conflict gets one paid agent run. Otherwise the tender's `landing` has its estimated cost.
        """
        return self._act(tender_id, "merge", valid(Merge, into=into, resolve=resolve), seen=seen)

    def skip(self, tender_id: str, *, seen: str = "") -> Tender:
        """Leaves closed work unmerged, with no blame for its agent. It lands only if a merge names it."""
        return self._act(tender_id, "skip", seen=seen)

    def open_pull_request(self, tender_id: str, *, wait: bool = True, seen: str = "") -> Tender:
        """Has the work pushed and a pull request opened. The tender's `pull_request` has its `url`, or a `problem`.

        With `wait`, it raises a `HallError` if the forge cannot be used. The request then stands, and is tried again.
        """
        tender = self._act(tender_id, "pr", seen=seen)
        if not wait:
            return tender
        self.sync_project(tender.project)
        return self.tender(tender.id)

    def import_issues(
        self,
        issues: Sequence[str | int] = (),
        *,
        label: str = "",
        project: str = "",
        agent: str = "",
        budget_usd: float | None = None,
    ) -> list[Imported]:
        """Makes a tender of each issue that is named, by address or number, or has the label. None gets a second."""
        if not (issues or label.strip()):
            raise Invalid("name the issues to import, or a label")
        terms = {"project": project, "agent": agent, "budget_usd": budget_usd}
        named = [issues] if isinstance(issues, str) else list(map(str, issues))
        return self._synced(valid(NewSync, issues=named, label=label, **terms)).imported

    def sync_project(self, name: str) -> Project:
        """Polls the project's forge now, and waits for that. Raises a `HallError` if the forge cannot be used."""
        return self.project(self._synced(valid(NewSync, project=name)).project)

    def _synced(self, new: NewSync) -> Sync:
        sync = self._hall.post("/syncs", Sync, new)
        while sync.state == "running":
            sync = self._hall.get(f"/syncs/{sync.id}", Sync, wait=_LONG_POLL)
        if sync.state == "failed":
            made = Listed.of(each.tender for each in sync.imported if each.is_new)
            raise HallError(sync.problem + (f"\nBefore that, it had posted {made}." if made else ""))
        return sync

    def plan(
        self,
        goal: str,
        *,
        repo: str | os.PathLike[str] | None = None,
        project: str = "",
        base: str = "",
        agent: str = "",
        budget_usd: float = wire.DEFAULT_GOAL_USD,
    ) -> Tender:
        """Has an agent propose tenders for a goal. After `wait` it has a `plan`, and `accept` posts those tenders."""
        place = {"repo": repository_addresses.located(repo) if repo else "", "project": project, "base": base}
        new = valid(wire.NewGoal, goal=goal, agent=agent, budget_usd=budget_usd, **place)
        return self.tender(self._hall.post("/goals", Receipt, new).id)

    def edit_step(
        self,
        goal_id: str,
        number: int,
        *,
        title: str | None = None,
        body: str | None = None,
        acceptance: str | None = None,
        after: Sequence[int] | None = None,
        drop: bool = False,
        seen: str = "",
    ) -> Tender:
        """Changes or drops a step of a plan that is not accepted yet. A value that is None stays as it is."""
        changes = valid(StepChanges, title=title, body=body, acceptance=acceptance, after=after, drop=drop)
        return self._act(goal_id, f"steps/{int(number)}", changes, seen)

    def merge_many(
        self, tender_ids: Sequence[str], *, into: str = "", resolve: bool = False, seen: Mapping[str, str] | None = None
    ) -> list[TenderSummary]:
        """Queues several merges at once, so that they are checked together. `seen` has their versions, by id."""
        merges = valid(Merges, tenders=tender_ids, into=into, resolve=resolve, seen=seen or {})
        return self._hall.post("/merges", MergeQueue, merges).tenders

    def merge_all(self, *, project: str = "", into: str = "", resolve: bool = False) -> list[TenderSummary]:
        """Queues all closed work that has not landed, of one project or of all. `wait` gives each result."""
        merges = valid(Merges, all=True, project=project, into=into, resolve=resolve)
        return self._hall.post("/merges", MergeQueue, merges).tenders

    def merges(self, *, project: str = "") -> list[TenderSummary]:
        """Returns the closed work that has not landed: what is in a merge queue, and then what is ready for one."""
        return self._hall.get("/merges", MergeQueue, project=project).tenders

    def cancel(self, tender_id: str, reason: str = "", *, seen: str = "") -> Tender:
        return self._act(tender_id, "cancel", valid(Remark, reason=reason), seen=seen)

    def dispatch(
        self, tender_id: str, *, agent: str = "", note: str = "", budget_usd: float | None = None, seen: str = ""
    ) -> Tender:
        """Has a runner do a waiting, blocked or failed tender. `note` goes into the prompt."""
        return self._act(
            tender_id, "dispatch", valid(DispatchTender, agent=agent, note=note, budget_usd=budget_usd), seen=seen
        )

    def add_project(
        self,
        repo: str | os.PathLike[str],
        *,
        folder: str = "",
        name: str = "",
        runner: str = "",
        setup: str | None = None,
        check: str | None = None,
        base: str | None = None,
        variables: Mapping[str, str] | None = None,
        copy_in: Sequence[str] | None = None,
        defaults: Mapping[str, Any] | None = None,
        access: Mapping[str, Any] | None = None,
        auto_merge: bool | None = None,
        trust_guests: bool | None = None,
        label: str | None = None,
        pull_requests: bool | None = None,
        revisions: int | None = None,
        wait: bool = True,
    ) -> Project:
        """Adds a project, and tries its set-up and check (detected unless given). It ends `ready` or `failing`."""
        place = {
            "repo": repository_addresses.located(repo),
            "folder": folder,
            "name": name,
            "runner": runner,
            "base": base,
        }
        settings = {"variables": variables, "copy_in": copy_in, "defaults": defaults, "access": access}
        forge = {"label": label, "pull_requests": pull_requests, "revisions": revisions}
        switches = {"auto_merge": auto_merge, "trust_guests": trust_guests}
        new = valid(NewProject, **place, setup=setup, check=check, **switches, **settings, **forge)
        project = self._hall.post("/projects", Project, new)
        while wait and not project.settled:
            project = self.project(project.name, after=project.log_length, wait=_LONG_POLL)
        return project

    def projects(self) -> list[Project]:
        return self._hall.get("/projects", Projects).projects

    def project(self, name: str, *, after: int = 0, wait: float = 0) -> Project:
        """Returns a project. While it is being tried, waits up to `wait` seconds for its log to pass `after` lines."""
        return self._hall.get(f"/projects/{segment(name)}", Project, after=after, wait=wait)

    def trial(
        self,
        project: str,
        *,
        tasks: int = DEFAULT_TASKS,
        agents: Sequence[str] = (),
        variants: Sequence[Mapping[str, Any]] = (),
        budget_usd: float = DEFAULT_TRIAL_USD,
        dry_run: bool = False,
        wait: bool = True,
    ) -> Trial:
        """Tries agents on a project's past fixes. A variant is an `agent` with the settings that it changes."""
        entrants = {"agents": list(agents), "variants": list(variants)}
        new = valid(NewTrial, tasks=tasks, budget_usd=budget_usd, dry_run=dry_run, **entrants)
        trial = self._hall.post(f"/projects/{segment(project)}/trials", Trial, new)
        while wait and not trial.settled:
            trial = self.read_trial(trial.id, after=trial.step, wait=_LONG_POLL)
        return trial

    def read_trial(self, trial_id: str, *, after: int = 0, wait: float = 0) -> Trial:
        """Returns a trial. While it is under way, waits up to `wait` seconds for its `step` to pass `after`."""
        return self._hall.get(f"/trials/{segment(trial_id)}", Trial, after=after, wait=wait)

    def trials(self, project: str, *, limit: int | None = None, cursor: str | None = None) -> Trials:
        return self._hall.get(f"/projects/{segment(project)}/trials", Trials, limit=limit, cursor=cursor)

    def cancel_trial(self, trial_id: str) -> Trial:
        return self._hall.post(f"/trials/{segment(trial_id)}/cancel", Trial)

    def edit_project(
        self,
        name: str,
        *,
        setup: str | None = None,
        check: str | None = None,
        base: str | None = None,
        variables: Mapping[str, str] | None = None,
        copy_in: Sequence[str] | None = None,
        defaults: Mapping[str, Any] | None = None,
        access: Mapping[str, Any] | None = None,
        auto_merge: bool | None = None,
        trust_guests: bool | None = None,
        label: str | None = None,
        pull_requests: bool | None = None,
        revisions: int | None = None,
        seen: str = "",
    ) -> Project:
        """Changes the values that are not None. `defaults` are for the project's tenders, named as in `mint`."""
        settings = {"variables": variables, "copy_in": copy_in, "defaults": defaults, "access": access}
        forge = {"label": label, "pull_requests": pull_requests, "revisions": revisions}
        switches = {"auto_merge": auto_merge, "trust_guests": trust_guests}
        changes = valid(ProjectChanges, setup=setup, check=check, base=base, **switches, **settings, **forge)
        return self._hall.post(f"/projects/{segment(name)}/edit", Project, changes, seen=seen or None)

    def remove_project(self, name: str, *, seen: str = "") -> None:
        self._hall.post(f"/projects/{segment(name)}/remove", Done, seen=seen or None)

    def peers(self) -> list[Peer]:
        return self._hall.get("/peers", Peers).peers

    def admit_peer(
        self, name: str, *, projects: Sequence[str] | None = None, budget_usd: float | None = None
    ) -> PeerToken:
        """Issues the token with which a peer sends tasks by A2A. It replaces that peer's earlier one."""
        limits = valid(PeerLimits, projects=projects, budget_usd=budget_usd)
        return self._hall.post(f"/peers/{segment(name)}/token", PeerToken, limits)

    def edit_peer(self, name: str, *, projects: Sequence[str] | None = None, budget_usd: float | None = None) -> Peer:
        """Changes the limits that are given. The budget is for all of the peer's tasks, past ones included."""
        limits = valid(PeerLimits, projects=projects, budget_usd=budget_usd)
        return self._hall.post(f"/peers/{segment(name)}/edit", Peer, limits)

    def revoke_peer(self, name: str) -> Done:
        """Ends a peer's token, and cancels its unfinished tasks."""
        return self._hall.post(f"/peers/{segment(name)}/revoke", Done)

    def transcript(self, run_id: str, *, after: int = 0, wait: float = 0) -> Transcript:
        return self._hall.get(f"/runs/{segment(run_id)}/transcript", Transcript, after=after, wait=wait)

    def file(self, sha256: str) -> bytes:
        return self._hall.send("GET", f"/files/{segment(sha256)}").content

    def post(
        self, message: str, *, sender: str = "", tags: Sequence[str] = (), mission_id: str = "", reply_to: str = ""
    ) -> Receipt:
        new = valid(NewPost, sender=sender, message=message, tags=tags, mission_id=mission_id, reply_to=reply_to)
        return self._hall.post("/post", Receipt, new)

    def board(self, *, limit: int = 50, cursor: str | None = None) -> Board:
        return self._hall.get("/board", Board, limit=limit, cursor=cursor)

    def threads(self, *, limit: int = 50, cursor: str | None = None) -> Threads:
        return self._hall.get("/board/threads", Threads, limit=limit, cursor=cursor)

    def send(
        self,
        to: str,
        message: str,
        *,
        sender: str = "",
        mission_id: str = "",
        request: bool = False,
        reply_to: str = "",
    ) -> Sent:
        envelope = {"sender": sender, "to": to, "mission_id": mission_id, "request": request, "reply_to": reply_to}
        return self._hall.post("/send", Sent, valid(NewMail, message=message, **envelope))

    def inbox(self, agent: str, *, limit: int = 50, cursor: str | None = None, wait: float = 0) -> Inbox:
        """Returns an agent's mail, unread first. If none is unread, waits up to `wait` seconds for some."""
        return self._hall.get("/inbox", Inbox, agent=agent, limit=limit, cursor=cursor, wait=wait)

    def mark_read(self, mail_id: str, *, agent: str = "") -> Receipt:
        return self._hall.post("/inbox/read", Receipt, valid(MarkRead, id=mail_id, agent=agent))

    def ack(self, mission_id: str, *, agent: str = "") -> Acked:
        return self._hall.post("/ack", Acked, valid(Ack, agent=agent, mission_id=mission_id))

    def scoreboard(self, *, limit: int = 1_000, cursor: str | None = None) -> Scoreboard:
        return self._hall.get("/scoreboard", Scoreboard, limit=limit, cursor=cursor)

    def outcomes(self, *, limit: int = 50, cursor: str | None = None) -> Outcomes:
        return self._hall.get("/outcomes", Outcomes, limit=limit, cursor=cursor)

    def events(self, *, after: int = 0, wait: float = 0) -> Events:
        return self._hall.get("/events", Events, after=after, wait=wait)

    def roster(self, *, limit: int = 1_000, cursor: str | None = None) -> Roster:
        return self._hall.get("/agents", Roster, limit=limit, cursor=cursor)

    def issue_token(self, agent: str, *, revoke_others: bool = False) -> str:
        return self._hall.post(f"/agents/{segment(agent)}/tokens", Token, NewToken(revoke_others=revoke_others)).token

    def market(self) -> MarketReport:
        return self._hall.get("/market", MarketReport)

    def pause(self, *, drain: bool = False) -> Paused:
        """Pauses the hall. With `drain`, runs that have started may finish."""
        return self._hall.post("/pause", Paused, Pause(drain=drain))

    def resume(self, agent: str = "") -> Resumed:
        """Resumes the hall, all paused agents and all parked accounts, or only the named agent or account."""
        return self._hall.post("/resume", Resumed, valid(Resume, agent=agent))

    def constitution(self, *, version: str = "") -> CharterInForce:
        return self._hall.get("/constitution", CharterInForce, version=version)

    def approvals(
        self, *, state: ApprovalState | None = "pending", limit: int = 50, cursor: str | None = None
    ) -> Approvals:
        """Returns the tool calls and messages that were held for approval, newest first."""
        return self._hall.get("/approvals", Approvals, state=state, limit=limit, cursor=cursor)

    def answer(self, approval_id: str, *, approve: bool, reason: str = "") -> Approval:
        path = f"/approvals/{segment(approval_id)}/{'approve' if approve else 'deny'}"
        return self._hall.post(path, Approval, valid(Remark, reason=reason))

    def senses(self, agent: str) -> Senses:
        return self._hall.get(f"/agents/{segment(agent)}/senses", Senses)

    def _act(self, tender_id: str, action: str, body: BaseModel | None = None, seen: str = "") -> Tender:
        path = f"/tenders/{segment(tender_id)}/{action}"
        return self.tender(self._hall.post(path, Receipt, body, seen=seen or None).id)
