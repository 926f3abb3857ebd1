"""The models of memory-search's routes, and of the documents that it keeps in memory-core."""

from typing import Annotated

from pydantic import Field

from tenderhall_base.wire.common import BROADCAST, Count, Model, Name, Page, Request
from tenderhall_base.wire.memory.memories import MemoryText, Moment

MAX_PATH = 500


class Source(Model):
    path: Annotated[str, Field(max_length=MAX_PATH)]
    digest: str = ""


class Document(Source):
    reader: Name = BROADCAST
    is_file: bool
    author: str = ""
    at: Moment
    chunks: list[MemoryText]


class IndexChange(Request):
    documents: list[Document] = []
    removed: list[str] = []
    parked: dict[Count, str] = Field(default={}, description="Events that could not be indexed, and why.")
    event: Count | None = Field(default=None, description="How far in the event log this change reaches.")


class Sources(Page):
    sources: list[Source]


class IndexSize(Model):
    chunks: int
    sources: int


class IndexState(IndexSize):
    event: int
    embed_model: str


class Indexed(IndexSize):
    changed: int
    removed: int
    problems: list[str] = Field(description="What could not be read. Its earlier version stays in the index.")


class Passage(Model):
    path: str
    score: float
    snippet: str


class Found(Model):
    query: str
    results: list[Passage]
    problem: str = Field(default="", description="What the search had to do without.")


class Answered(Model):
    query: str
    answer: str
    sources: list[Passage] = Field(description="`[1]` in the answer is the first of these.")
    cited: list[int] = []
    tokens: int = 0
    problem: str = ""


class SearchHealth(Model):
    ok: bool
    hall: str
    problem: str
    unreadable: int = Field(description="Files and folders that could not be read at the last indexing.")
    ollama: bool
    embed_model: str
    llm_model: str
    chunks: int | None
    sources: int | None
    lag: int
