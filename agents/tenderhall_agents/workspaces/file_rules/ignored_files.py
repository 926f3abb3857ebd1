"""The files that are left out of an agent's work."""

from tenderhall_agents.workspaces.file_rules.tests_or_code import TEST_FOLDERS

# What running a check leaves behind. It is no change, even where nothing tells git to ignore it.
LITTER = [
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".coverage",
    ".tox",
    ".venv",
    "node_modules",
    ".DS_Store",
]
# These are left out of the work, unless they are test data or the agent forces them in.
_SECRETS_AND_PRODUCTS = [".env", ".env.local", ".env.*.local", "*.o", "*.a", "*.so", "*.dylib", "*.class", "*.rlib"]
_FIXTURES = ("fixtures", "__fixtures__", "testdata")
NEVER_WORK = [
    *LITTER,
    *_SECRETS_AND_PRODUCTS,
    *(f"!**/{folder}**/{name}" for folder in TEST_FOLDERS for name in _SECRETS_AND_PRODUCTS),
    *(f"!**/{folder}/**/{name}" for folder in _FIXTURES for name in ("node_modules", "*.egg-info")),
]
