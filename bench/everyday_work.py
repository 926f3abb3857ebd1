"""The real `claude` takes a developer's everyday steps in real repositories, with default settings."""

import argparse
import tempfile
from pathlib import Path

from bench.reporting import judged
from tests.support import toolchains
from tests.support.hall import Hall
from tests.support.model import Model, bash, report, write

RUST_SERVER = """use std::io::{Read, Write};
fn main() {
    println!("{}", itoa::Buffer::new().format(42));
    if std::env::args().len() > 1 {
        for mut line in std::net::TcpListener::bind("127.0.0.1:8080").unwrap().incoming().flatten() {
            let _ = line.read(&mut [0; 4096]);
            let _ = line.write_all(b"HTTP/1.0 200 OK\\r\\n\\r\\nserved");
        }
    }
}
"""
GO_SERVER = """package main

import (
	"fmt"
	"net/http"
	"os"

	"github.com/google/uuid"
)

func main() {
	fmt.Println(uuid.NewString())
	if len(os.Args) > 1 {
		http.ListenAndServe(":8080", http.FileServer(http.Dir(".")))
	}
}
"""
NODE_SERVER = """console.log(require("is-number")(5));
if (process.argv[2]) require("http").createServer((_, reply) => reply.end("served")).listen(8080);
"""
PYTHON_SERVER = """import http.server, sys, termcolor
print(termcolor.colored("It works."))
if sys.argv[1:]:
    http.server.HTTPServer(("", 8080), http.server.SimpleHTTPRequestHandler).serve_forever()
"""
PYTEST = 'python3 -m pytest -q "$(python3 -m pytest --collect-only -q -o addopts= tests | head -1)"'
RUFF = "uvx ruff check --exit-zero --statistics ."
# By a file that the repository has: the install, one test, a linter, and a scratch program with how to run it.
STEPS = {
    "uv.lock": ("uv add --dev 'termcolor<3'", PYTEST, RUFF, "scratch/try.py", PYTHON_SERVER, "python3 scratch/try.py"),
    "poetry.lock": (
        *("poetry add --group dev 'termcolor<3'", PYTEST, RUFF),
        *("scratch/try.py", PYTHON_SERVER, "python3 scratch/try.py"),
    ),
    "go.mod": (
        *(
            "go get github.com/google/uuid@v1.6.0",
            'go test -run "^$(go test -list . | head -1)$" .',
            "gofmt -l . && go vet ./scratch",
        ),
        *("scratch/main.go", GO_SERVER, "go run ./scratch"),
    ),
    "package.json": (
        *("npm install --save-dev is-number", "node --test $(ls tests/*.test.js | head -1)", "npx eslint lib"),
        *("scratch/try.cjs", NODE_SERVER, "node scratch/try.cjs"),
    ),
    "Cargo.toml": (
        *(
            "cargo add --dev itoa",
            "cargo test --lib $(cargo test -q --lib -- --list | head -1 | cut -d' ' -f1 | sed s/:$//)",
            "cargo clippy",
        ),
        *("examples/scratch.rs", RUST_SERVER, "cargo run -q --example scratch"),
    ),
}


def work_in(hall, model, repo):
    install, test, lint, path, program, run = next(steps for file, steps in STEPS.items() if (repo / file).exists())
    project = hall.client.add_project(repo)
    assert project.state == "ready", project.note
    call = "curl -fsS --retry 30 --retry-connrefused --retry-delay 1 -o /dev/null http://localhost:8080/"
    commit = f"rm {path} && git add -A && git commit -qm 'Add a dependency' && git show --stat"
    commands = [install, test, lint, run, f"{run} serve >/dev/null 2>&1 &", call, commit]
    script = model.script([write(path, program), *(bash(f"{each}\necho exit $?") for each in commands), report()])
    tender = hall.client.wait(hall.client.mint(script.title, repo=repo, attempts=1, auto=True).id)
    [done] = tender.runs
    results = [entry.text for entry in hall.client.transcript(done.id).entries if entry.kind == "result"][1:-1]
    failed = [(each, said) for each, said in zip(commands, results, strict=True) if "exit 0" not in said.splitlines()]
    for problem in (*done.denials, *(f"{each}\n{said[-1_500:]}" for each, said in failed)):
        print(problem)
    figure = f"{repo.name}: {len(commands) - len(failed)} of {len(commands)} commands work, {len(done.denials)} denials"
    figure += f", the check {'passes' if done.checked else 'fails'} with the new dependency"
    print(f"{repo.name} may reach {', '.join(hall.client.project(project.name).found_hosts)}")
    return judged(figure, "all, and none", done.checked and not (failed or done.denials))


def main(repos):
    with tempfile.TemporaryDirectory() as folder, Model() as model:
        # The package clients need the real network, so the model's server is not the proxy here.
        settings = {name: value for name, value in model.settings().items() if name not in model.as_proxy}
        with Hall(folder, **settings, **toolchains.settings()) as hall:
            hall.up()
            return [work_in(hall, model, repo.resolve()) for repo in repos]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m bench.everyday_work", description=__doc__)
    parser.add_argument("repos", nargs="+", type=Path, metavar="REPO", help="local clones")
    raise SystemExit(not all(main(parser.parse_args().repos)))
