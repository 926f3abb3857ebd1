"""The word index of posts and tenders. It is filled in the background, so that commands stay quick."""

import asyncio
import logging
import re
from collections.abc import Callable

from pymongo.errors import PyMongoError

from tenderhall_base.search_terms import stem, words
from tenderhall_base.stores.mongo import Database, Doc
from tenderhall_base.text import clip

_BATCH = 200
_CHARACTERS = 20_000
_PAUSE_SECONDS = 10
_UNINDEXED = {"words": None}
_MOST_TERMS = 20
# A term is `#tag`, `@sender`, `lane:name` or any other word. A name with spaces is in quotes.
_TERM = re.compile(r"""(#|@|(?i:lane:))(?:"([^"]+)"|([^\s"]+))|\S+""")

log = logging.getLogger(__name__)


def term(mark: str, name: str) -> str:
    """Returns a search term as a user would type it."""
    name = name.replace('"', "").strip()
    return f'{mark}"{name}"' if len(name.split()) > 1 else mark + name


def _label(mark: str, name: str) -> str:
    return mark.lower() + " ".join(name.replace('"', "").casefold().split())


def _stems(*texts: str) -> set[str]:
    return {stem(word) for word in set(words(clip(" ".join(texts), _CHARACTERS)))}


def _of_post(doc: Doc) -> set[str]:
    labels = {_label("@", doc["from"]), *(_label("#", tag) for tag in doc["tags"])}
    return labels | _stems(doc["message"], doc["from"], doc["mission_id"], *doc["tags"])


def _of_tender(doc: Doc) -> set[str]:
    labels = {_label("@", doc["created_by"]), _label("lane:", doc["lane"])}
    return labels | _stems(*(doc[name] for name in ("id", "title", "lane", "repo", "body", "item", "acceptance")))


_INDEXED: dict[str, tuple[Callable[[Doc], set[str]], str]] = {
    "posts": (_of_post, "stamp"),
    "tenders": (_of_tender, "number"),
}


async def _index_some(db: Database, name: str) -> bool:
    """Indexes one batch, the newest first. Returns whether more are left."""
    words_of, order = _INDEXED[name]
    docs = await db[name].find(_UNINDEXED, [(order, -1)], _BATCH)
    if docs:
        found = await asyncio.to_thread(lambda: [sorted(words_of(doc)) for doc in docs])
        changes = [({"_id": doc["_id"]}, {"$set": {"words": each}}) for doc, each in zip(docs, found, strict=True)]
        await db[name].update_each(changes)
    return len(docs) == _BATCH


async def keep_indexed(db: Database) -> None:
    while True:
        try:
            while any([await _index_some(db, name) for name in _INDEXED]):
                pass
        except PyMongoError as error:
            log.warning("the search index waits for MongoDB: %s", error)
        await asyncio.sleep(_PAUSE_SECONDS)


async def query(db: Database, name: str, asked: str) -> tuple[Doc, bool]:
    """Returns a query for the documents that have every term, and whether older ones are still being indexed."""
    if not asked.strip():
        return {}, False
    wanted: set[str] = set()
    for found in _TERM.finditer(asked):
        wanted |= {_label(found[1], found[2] or found[3])} if found[1] else _stems(found[0])
    return {"words": {"$all": sorted(wanted, key=len, reverse=True)[:_MOST_TERMS]}}, await _index_some(db, name)
