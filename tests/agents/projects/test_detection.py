import pytest

from tenderhall_agents.projects.detection import Files, guess

PYTEST = {"tests/test_a.py": "def test_a(): ..."}
VENV = "python3 -m venv .venv"
NPM = {"package.json": '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}'}
UV = "[project]\nname = 'a'\n[dependency-groups]\ntests = ['pytest']"
COPILOT = "jobs:\n  copilot-setup-steps:\n    steps:\n      - uses: actions/checkout@v5\n      - run: make deps\n"


def guessed(files, folder=""):
    found = guess(Files(files, lambda path: files.get(path, "").encode(), folder))
    return found.setups, found.check


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        (PYTEST | {"pyproject.toml": UV, "uv.lock": ""}, "uv sync --group tests", "python3 -m pytest"),
        (
            PYTEST | {"pyproject.toml": "[project]", "uv.lock": ""},
            "uv sync && uv pip install pytest",
            "python3 -m pytest",
        ),
        (
            PYTEST | {"pyproject.toml": "[tool.poetry.group.test.dependencies]\npytest = '*'"},
            "poetry install --compile --with test",
            "python3 -m pytest",
        ),
        (
            PYTEST | {"pyproject.toml": "[project.optional-dependencies]\ndocs = []\ntest = ['pytest>=8']"},
            f"{VENV} && pip install -e '.[test]'",
            "python3 -m pytest",
        ),
        (
            PYTEST | {"pyproject.toml": UV},
            f"{VENV} && pip install --upgrade pip && pip install --group tests -e .",
            "python3 -m pytest",
        ),
        (
            PYTEST | {"requirements.txt": "httpx", "requirements/tests.txt": "pytest==7"},
            f"{VENV} && pip install -r requirements.txt -r requirements/tests.txt",
            "python3 -m pytest",
        ),
        (  # That only a group for linters names pytest does not install it.
            PYTEST | {"pyproject.toml": "[project]\nname = 'a'\n[project.optional-dependencies]\nlint = ['pytest']"},
            f"{VENV} && pip install -e . pytest",
            "python3 -m pytest",
        ),
        (
            {"setup.py": "setup(extras_require={'dev': []})", "tests/test_a.py": "class A(TestCase): ..."},
            f"{VENV} && pip install -e '.[dev]'",
            "python3 -m unittest discover -s tests",
        ),
        (
            {"requirements.txt": "", "tests/a/test_a.py": "TestCase", "tests/b/test_b.py": "TestCase"},
            f"{VENV} && pip install -r requirements.txt pytest",
            "python3 -m pytest",
        ),
        ({"test_calc.py": "assert add(2, 3) == 5"}, "", "python3 test_calc.py"),
        (NPM | {"package-lock.json": ""}, "npm ci", "npm test"),
        (NPM | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "pnpm test"),
        (NPM | {"yarn.lock": ""}, "yarn install --frozen-lockfile", "yarn test"),
        (NPM, "npm install --no-package-lock", "npm test"),
        (
            {"package.json": "\ufeff" + NPM["package.json"].replace(" ", "\r\n")},
            "npm install --no-package-lock",
            "npm test",
        ),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}', "a.test.js": ""}, "", "node --test"),
        (
            {"go.mod": "", "a_test.go": "", "package.json": '{"dependencies": {"a": "1"}}'},
            "go mod download",
            "go test ./...",
        ),
        (
            NPM | {"go.mod": "", "a_test.go": ""},
            "npm install --no-package-lock && go mod download",
            "npm test && go test ./...",
        ),
        (
            {"Cargo.toml": "[workspace]\nmembers = []"},
            "cargo test --no-run --workspace",
            "cargo test --no-fail-fast --workspace",
        ),
        ({"Makefile": "all:\ntest: all\n"}, "", "make test"),
        ({"README.md": "", "pyproject.toml": "not [ toml"}, f"{VENV} && pip install -e .", ""),
        ({"package.json": "{"}, "npm install", "npm test"),
        ({"README.md": ""}, "", ""),
    ],
)
def test_what_manifests_tell(files, setup, check):
    assert guessed(files) == ([setup], check)


def test_a_folder_of_a_monorepo_uses_the_lock_file_above_it():
    files = {"pnpm-lock.yaml": "", "go.mod": "", "a_test.go": "", "apps/web/package.json": NPM["package.json"]}
    assert guessed(files, "apps/web") == (["pnpm install --frozen-lockfile"], "pnpm test")


def test_set_ups_that_a_repository_declares():
    files = NPM | {
        ".openhands/setup.sh": "npm ci",
        ".conductor/settings.toml": "[scripts]\nsetup = 'make setup'",
        ".github/workflows/copilot-setup-steps.yml": COPILOT,
        ".devcontainer/devcontainer.json": '{//\n"onCreateCommand": ["a", "b c"], "postCreateCommand": {"x": "d"},}',
    }
    assert guessed(files)[0] == [
        "bash .openhands/setup.sh",
        "make setup",
        "npm install --no-package-lock",
        "bash -ec 'cd .\nmake deps'",
        "a 'b c' && d",
    ]


@pytest.mark.parametrize("step", ["sudo make install", "apt-get install x", "npm install -g x"])
def test_a_recipe_that_would_change_the_host_is_not_run(step):
    assert guessed({".devcontainer.json": '{"postCreateCommand": "sh ./up.sh"}', "up.sh": step})[0] == [""]
