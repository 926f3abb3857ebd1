"""Fetches all that the tests run, side by side."""

from concurrent.futures import ThreadPoolExecutor

from tests.support import dovecot, ollama, sandbox, toolchains, tools

wanted = [tools.neo4j_jars, ollama.models, tools.claude, tools.mongod, tools.memory, tools.chromium, tools.axe]
wanted += [sandbox.bwrap, toolchains.node_runners, tools.gitea, tools.github_schema, lambda: tools.fetch(tools.GH)]
wanted += [dovecot.programs]
wanted += [tools.opencode, lambda: tools.agent_cli("gemini")]
with ThreadPoolExecutor(len(wanted)) as pool:
    list(pool.map(lambda fetch: fetch(), wanted))
