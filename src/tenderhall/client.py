"""A typed client for federation."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError

from tenderhall import settings
from tenderhall.locating import locate
from tenderhall_base.connection import Connection, segment
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.board import Board, Inbox, MarkRead, NewMail, NewPost, Threads
from tenderhall_base.wire.common import Receipt, describe
from tenderhall_base.wire.events import Events, FederationHealth
from tenderhall_base.wire.ledger import Ack, Acked, Outcomes, Scoreboard
from tenderhall_base.wire.roster import NewToken, Resumed, Roster, Token
from tenderhall_base.wire.runs import Transcript
from tenderhall_base.wire.tenders import (
    DEFAULT_ATTEMPTS,
    DEFAULT_LANE,
    Award,
    Claim,
    Close,
    DispatchTender,
    NewTender,
    Remark,
    Tender,
    Tenders,
)

Body = TypeVar("Body", bound=BaseModel)

_POLL_SECONDS = 0.2


class Client:
    """With no `url`, it finds the hall and its token as the command line does. Failures raise a `HallError`."""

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
        lane: str = DEFAULT_LANE,
        acceptance: str = "",
        by: str = "",
        repo: str | os.PathLike[str] | None = None,
        base: str = "",
        check: str = "",
        protect: Sequence[str] = (),
        auto: bool = False,
        agent: str = "",
        attempts: int = DEFAULT_ATTEMPTS,
        budget_usd: float | None = None,
        after: Sequence[str] = (),
    ) -> Tender:
        """Without `auto`, the tender waits for a claim or a dispatch."""
        new = _request(
            NewTender,
            title=title,
            body=body,
            lane=lane,
            acceptance=acceptance,
            by=by,
            repo=str(Path(repo).absolute()) if repo else "",
            base=base,
            check=check,
            protect=protect,
            auto=auto,
            agent=agent,
            attempts=attempts,
            budget_usd=budget_usd,
            after=after,
        )
        return self.tender(self._hall.post("/tenders", Receipt, new).id)

    def tender(self, tender_id: str) -> Tender:
        return self._hall.get(f"/tenders/{segment(tender_id)}", Tender)

    def tenders(self, *, status: str = "", limit: int = 50, cursor: str | None = None) -> Tenders:
        return self._hall.get("/tenders", Tenders, status=status, limit=limit, cursor=cursor)

    def wait(self, tender_id: str, *, timeout: float | None = None) -> Tender:
        """Until it is closed, failed, cancelled, blocked or in review. Raises TimeoutError after `timeout` seconds."""
        started = time.monotonic()
        while not (tender := self.tender(tender_id)).settled:
            if timeout is not None and time.monotonic() - started > timeout:
                raise TimeoutError(f"{tender.id} is still {tender.status} after {timeout:g} s. {tender.note}".strip())
            time.sleep(_POLL_SECONDS)
        return tender

    def claim(self, tender_id: str, agent: str = "") -> Tender:
        return self._act(tender_id, "claim", _request(Claim, agent=agent))

    def award(self, tender_id: str, agent: str, *, by: str = "") -> Tender:
        return self._act(tender_id, "award", _request(Award, agent=agent, by=by))

    def close_tender(self, tender_id: str, evidence: str, *, branch: str = "") -> Tender:
        """With the operator's token it closes. With the holder's it submits the work to the check or to review."""
        return self._act(tender_id, "close", _request(Close, evidence=evidence, branch=branch))

    def accept(self, tender_id: str, reason: str = "") -> Tender:
        return self._act(tender_id, "accept", _request(Remark, reason=reason))

    def reject(self, tender_id: str, reason: str = "") -> Tender:
        return self._act(tender_id, "reject", _request(Remark, reason=reason))

    def cancel(self, tender_id: str, reason: str = "") -> Tender:
        return self._act(tender_id, "cancel", _request(Remark, reason=reason))

    def dispatch(self, tender_id: str, *, agent: str = "", note: str = "", budget_usd: float | None = None) -> Tender:
        """Has a runner do a waiting, blocked or failed tender. `note` goes into the prompt."""
        return self._act(tender_id, "dispatch", _request(DispatchTender, agent=agent, note=note, budget_usd=budget_usd))

    def transcript(self, run_id: str, *, after: int = 0, wait: float = 0) -> Transcript:
        return self._hall.get(f"/runs/{segment(run_id)}/transcript", Transcript, after=after, wait=wait)

    def file(self, sha256: str) -> bytes:
        return self._hall.send("GET", f"/files/{segment(sha256)}").content

    def post(
        self, message: str, *, sender: str = "", tags: Sequence[str] = (), mission_id: str = "", reply_to: str = ""
    ) -> Receipt:
        new = _request(NewPost, sender=sender, message=message, tags=tags, mission_id=mission_id, reply_to=reply_to)
        return self._hall.post("/post", Receipt, new)

    def board(self, *, limit: int = 50, cursor: str | None = None) -> Board:
        return self._hall.get("/board", Board, limit=limit, cursor=cursor)

    def threads(self, *, limit: int = 50, cursor: str | None = None) -> Threads:
        return self._hall.get("/board/threads", Threads, limit=limit, cursor=cursor)

    def send(self, to: str, message: str, *, sender: str = "", mission_id: str = "") -> Receipt:
        return self._hall.post(
            "/send", Receipt, _request(NewMail, sender=sender, to=to, message=message, mission_id=mission_id)
        )

    def inbox(self, agent: str, *, limit: int = 50, cursor: str | None = None) -> Inbox:
        return self._hall.get("/inbox", Inbox, agent=agent, limit=limit, cursor=cursor)

    def mark_read(self, mail_id: str, *, agent: str = "") -> Receipt:
        return self._hall.post("/inbox/read", Receipt, _request(MarkRead, id=mail_id, agent=agent))

    def ack(self, mission_id: str, *, agent: str = "") -> Acked:
        return self._hall.post("/ack", Acked, _request(Ack, agent=agent, mission_id=mission_id))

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

    def resume(self) -> list[str]:
        """Ends the pause of every parked account, and returns their names."""
        return self._hall.post("/resume", Resumed).accounts

    def _act(self, tender_id: str, action: str, body: BaseModel) -> Tender:
        return self.tender(self._hall.post(f"/tenders/{segment(tender_id)}/{action}", Receipt, body).id)


def _request(model: type[Body], **fields: Any) -> Body:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise Invalid(describe(error)) from None
