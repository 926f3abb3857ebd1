"""The charter in force, which follows the hall's charter file. No route changes it."""

import asyncio
import time
from pathlib import Path

from tenderhall_base.errors import Invalid, NotFound
from tenderhall_base.stores.mongo import Database
from tenderhall_base.text import clean
from tenderhall_base.wire.events.payloads import CharterAdopted
from tenderhall_base.wire.gates import CharterInForce
from tenderhall_constitution import charter_file, charter_text
from tenderhall_constitution.charter_schema import Charter
from tenderhall_federation.config import Limits, Rules
from tenderhall_federation.identity.parked_accounts import MARKET_TOPIC
from tenderhall_federation.messages import inbox
from tenderhall_federation.storage.caller_permissions import THE_HALL
from tenderhall_federation.storage.transaction import Store, Tx

TOPIC = "charter"

_IN_FORCE = {"_id": "charter"}
_SAVING_SECONDS = 2.0  # an editor may leave half a file for a moment
_OUTDATED = "another copy of federation has put another charter in force; give every copy the same file"


class CharterFile:
    def __init__(self, path: Path, limits: Limits, store: Store) -> None:
        self._path, self._limits, self._store = path, limits, store
        self._lock = asyncio.Lock()
        self._seen: object = None
        self._unreported_since: float | None = None
        self._in_file = ""  # the version in the file, if that can be read
        self.problem = ""

    def _signature(self) -> object:
        try:
            found = self._path.stat()
        except OSError as error:
            return error.errno
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    async def refresh(self) -> None:
        """Reloads the file if it has changed. While the file is invalid, the last good charter stays in force."""
        if self._store.is_closed or self._signature() == self._seen:
            return
        async with self._lock:
            if (signature := self._signature()) == self._seen:
                return
            try:
                charter, self.problem, self._unreported_since = charter_file.load(self._path), "", None
            except Invalid as error:
                self.problem, self._unreported_since = clean(str(error)), time.monotonic()
                charter = await _last_in_force(self._store.db)
            self._in_file = "" if self.problem else charter.digest
            await self._store.command(THE_HALL, lambda tx: _adopt(tx, charter))
            self._store.rules, self._seen = Rules.under(self._limits, charter), signature
            self._store.signals.notify([TOPIC])

    async def recall(self) -> None:
        """After a restore, the database's charter holds until the file has been read again."""
        self._store.rules, self._seen = Rules.under(self._limits, await _last_in_force(self._store.db)), None

    async def look(self) -> None:
        """Reloads the file, and reports one that stays invalid. This needs the database only after an edit."""
        await self.refresh()
        if self._unreported_since and time.monotonic() - self._unreported_since > _SAVING_SECONDS:
            await self._store.command(THE_HALL, self._alert)
            self._unreported_since = None

    async def _alert(self, tx: Tx) -> None:
        version = self._store.rules.charter.digest
        await inbox.alert_operator(tx, f"The charter's file is not in force; version {version} stays. {self.problem}")

    async def follow_other_copies(self) -> None:
        """Of several copies of the service, the one that has read its file last sets the charter for all."""
        async with self._lock:
            last = await self._store.db["market"].one(_IN_FORCE)
            if last and last["version"] != self._store.rules.charter.digest:
                self._store.rules = Rules.under(self._limits, await _last_in_force(self._store.db))
                if self._in_file:
                    self.problem = "" if last["version"] == self._in_file else _OUTDATED

    async def read(self, version: str) -> CharterInForce:
        charter = self._store.rules.charter
        if version in ("", charter.digest):
            return CharterInForce(version=charter.digest, config=charter.text, problem=self.problem)
        if earlier := await self._store.db["charters"].one({"_id": version}):
            return CharterInForce(version=version, config=earlier["config"])
        raise NotFound(f"this hall has had no charter {version[:100]}")


async def _last_in_force(db: Database) -> Charter:
    last = await db["market"].one(_IN_FORCE)
    stored = last and await db["charters"].one({"_id": last["version"]})
    return charter_file.parse(stored["config"]) if stored else charter_file.load(charter_file.SHIPPED)


async def _adopt(tx: Tx, charter: Charter) -> None:
    before = (await tx.db["market"].one(_IN_FORCE) or {}).get("version", "")
    if before != charter.digest:
        await tx.db["market"].update(_IN_FORCE, {"$set": {"version": charter.digest}}, upsert=True)
        await tx.db["charters"].insert_new(charter.digest, {"config": charter.text})
        tx.emit(CharterAdopted(version=charter.digest, replaces=before, config=charter.text))
        tx.notify(MARKET_TOPIC)


def as_a_document(rules: Rules) -> str:
    """Returns the charter as Markdown, with the budgets that hold once the hall's settings are counted."""
    in_force = {"daily_usd": rules.daily_usd, "daily_tokens": rules.daily_tokens, "approval_usd": rules.approval_usd}
    return charter_text.document(rules.charter, rules.charter.budgets.model_copy(update=in_force))
