"""Fetches all that the tests run, side by side."""

from concurrent.futures import ThreadPoolExecutor

from tests.support import ollama, tools

with ThreadPoolExecutor() as pool:
    list(pool.map(lambda fetch: fetch(), [tools.neo4j_jars, ollama.models, tools.claude, tools.mongod, tools.memory]))
