"""The clients that keep the hall busy, and their record of what it acknowledged."""

import itertools
import random
import threading
import time
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass, field

from tenderhall_base.errors import Conflict, NotFound, Unavailable
from tenderhall_base.http.client import Connection, once_for
from tenderhall_base.wire.board import NewMail, NewPost
from tenderhall_base.wire.common import Receipt
from tenderhall_base.wire.memory.memories import NewMemories, NewMemory, Stored
from tenderhall_base.wire.tenders import Award, Claim, Close, DispatchTender, NewTender, Tender
from tests.chaos.rig import BUNGLER, CHECK, GUEST_LANE, HOME_LANE, MENDER

POSTER, CLERK = "poster", "clerk"

_WORDS = ["kettle", "ferry", "ledger", "lantern", "orchard", "anvil", "harbour", "quill", "saddle", "thimble"]


@dataclass
class Record:
    writes: dict = field(default_factory=lambda: {"posts": [], "mail": [], "memories": [], "tenders": []})  # [id, text]
    steps: list = field(default_factory=list)  # [tender, the event that the step must have left]
    endings: dict = field(default_factory=dict)  # the status that each tender must reach
    merges: list = field(default_factory=list)  # the tenders whose work must land
    errors: list = field(default_factory=list)

    @property
    def acknowledged(self):
        return sum(map(len, self.writes.values())) + len(self.steps)


class _Abandoned(Exception):
    pass


class Load:
    def __init__(self, rig, seed):
        self.record = Record()
        self._rig, self._numbers = rig, itertools.count(1)
        self._finishing, self._abandoning = threading.Event(), threading.Event()
        deeds = [self._at_home, self._at_home, self._as_guest, self._hopeless, self._landed, self._landed]
        deeds += [self._by_hand, self._post, self._mail, self._teach]
        self._clients = [
            threading.Thread(target=self._repeat, args=(deed, random.Random(f"{seed} {n}")), daemon=True)
            for n, deed in enumerate(deeds)
        ]

    def __enter__(self):
        for client in self._clients:
            client.start()
        return self

    def __exit__(self, *_):
        self._finishing.set()
        self._abandoning.set()

    def finish(self, patience):
        """Each client sees what it has begun to its end."""
        self._finishing.set()
        deadline = time.monotonic() + patience
        for client in self._clients:
            client.join(max(deadline - time.monotonic(), 0))
        operator = threading.Thread(target=self._see_merges_through, daemon=True)
        operator.start()
        operator.join(max(deadline - time.monotonic(), 0))
        if waiting := sum(client.is_alive() for client in (*self._clients, operator)):
            self.record.errors.append(f"{waiting} clients still waited {patience} s after the last fault")

    def _repeat(self, deed, dice):
        while not self._finishing.wait(dice.uniform(0, 1)):
            try:
                deed(f"{' '.join(dice.sample(_WORDS, 3))} {next(self._numbers)}")
            except _Abandoned:
                return
            except Exception as error:
                self.record.errors.append(f"{deed.__name__}: {error!r}")

    def _insist(self, call, proxy=None):
        """As a careful client does: with one Idempotency-Key, for as long as the hall is unavailable."""
        url = (proxy or self._rig.to_federation).url
        with closing(Connection(url, self._rig.hall.token)) as connection, once_for(uuid.uuid4().hex):
            while not self._abandoning.is_set():
                try:
                    return call(connection)
                except Unavailable:
                    time.sleep(0.3)
        raise _Abandoned

    def _write(self, kind, path, body, text):
        made = self._insist(lambda hall: hall.post(path, Receipt, body)).id
        self.record.writes[kind].append([made, text])
        return made

    def _step(self, tender, action, body, event):
        self._insist(lambda hall: hall.post(f"/tenders/{tender}/{action}", Receipt, body))
        self.record.steps.append([tender, event])

    def _post(self, text):
        self._write("posts", "/post", NewPost(sender=POSTER, message=text), text)

    def _mail(self, text):
        self._write("mail", "/send", NewMail(sender=POSTER, to=CLERK, message=text), text)

    def _teach(self, text):
        taught = NewMemories(memories=[NewMemory(text=text)])
        stored = self._insist(lambda core: core.post(f"/agents/{CLERK}/memories", Stored, taught), self._rig.to_memory)
        self.record.writes["memories"].append([*stored.ids, text])

    def _mint(self, title, ending, **fields):
        tender = self._write("tenders", "/tenders", NewTender(title=title, by=POSTER, **fields), title)
        self.record.endings[tender] = ending
        return tender

    def _by_hand(self, title):
        tender = self._mint(title, "closed")
        self._step(tender, "claim", Claim(agent=CLERK), "tender.claimed")
        self._step(tender, "award", Award(agent=CLERK, by=POSTER), "tender.awarded")
        self._step(tender, "close", Close(evidence="Done by hand."), "tender.closed")

    def _at_home(self, title):
        """Whoever gets it first, the mender gets it in the end."""
        self._have_done(title, "closed", lane=HOME_LANE)

    def _as_guest(self, title):
        self._have_done(title, "closed", lane=GUEST_LANE)

    def _hopeless(self, title):
        self._have_done(title, "failed", lane=HOME_LANE, agent=BUNGLER, attempts=2)

    def _landed(self, title):
        tender = self._have_done(title, "closed", self._rig.landing, lane=HOME_LANE, agent=MENDER, proof="check")
        while not self._ask_to_merge(tender):
            time.sleep(1)
        self.record.merges.append(tender)

    def _see_merges_through(self):
        """The hall hands a merge that keeps losing its runner to the operator, who asks for it again."""
        with suppress(_Abandoned):
            for tender in self.record.merges:
                while not (now := self._insist(lambda hall, at=tender: hall.get(f"/tenders/{at}", Tender))).merged:
                    if now.landing.state == "stuck":
                        if "runs in a row were lost" not in now.landing.reason:
                            break
                        self._ask_to_merge(tender)
                    time.sleep(0.3)

    def _ask_to_merge(self, tender):
        """The hall refuses while its own runner is away."""
        try:
            self._insist(lambda hall: hall.post(f"/tenders/{tender}/merge", Receipt))
        except Conflict as refusal:
            if "no runner is present" not in str(refusal):
                raise
            return False
        return True

    def _have_done(self, title, ending, repo=None, **fields):
        tender = self._mint(title, ending, auto=True, repo=str((repo or self._rig.repo).path), check=CHECK, **fields)
        while True:
            now = self._insist(lambda hall: hall.get(f"/tenders/{tender}", Tender, wait=5))
            # The hall hands a tender that keeps losing its runner to the operator, who is this client.
            if now.status == "blocked" and "runs in a row were lost" in now.note:
                self._dispatch_again(tender)
            elif now.settled:
                return tender

    def _dispatch_again(self, tender):
        """The hall refuses while no runner offers the tender's agent. The caller then comes round again."""
        try:
            self._step(tender, "dispatch", DispatchTender(), "tender.reopened")
        except NotFound as refusal:
            if "no runner has" not in str(refusal):
                raise
            time.sleep(1)
