"""The runs of a project's pre-commit hooks on a change. What they find on the base too is nobody's failure."""

import re
from dataclasses import dataclass, field

from tenderhall_agents.process.transcript import Capture
from tenderhall_agents.proof.runs_and_reruns import Checks
from tenderhall_agents.workspaces.file_rules import hook_config
from tenderhall_agents.workspaces.tree import Tree
from tenderhall_base.text import clean, clip, headline
from tenderhall_base.wire.verdicts import Listed

_HAD_NO_FILE = "(no files to check)Skipped"
_HAS_ANOTHER_STAGE = re.compile(r"^No hook with id `.*` in stage ", re.MULTILINE)
_LACKS_ITS_PROGRAM = re.compile(r"^Executable `[^/`]+` not found", re.MULTILINE)
_MOST_ARGUMENTS = 1_000


@dataclass(frozen=True)
class Found:
    said: str = ""  # It is a sentence for the verdict's reason.
    fails: bool = False
    output: str = ""
    is_unclear: bool = False  # A hook fails, and only a reader can tell whether the change is at fault.


@dataclass(frozen=True)
class _Run:
    passes: bool
    output: str
    named: set[str] = field(default_factory=set)  # The output names these of the change's files.
    faulted: set[str] = field(default_factory=set)  # It gives a line of each of these.
    rewritten: set[str] = field(default_factory=set)

    def is_worse_than(self, base: "_Run") -> bool:
        if base.passes:  # If it had no file there, it may be unable to run on this host.
            return _HAD_NO_FILE not in base.output or bool(self.named or self.rewritten)
        return bool(self.faulted - base.named or self.rewritten - base.rewritten)

    def may_be_worse_than(self, base: "_Run") -> bool:
        return base.passes or bool(self.named - base.named)


def on_change(checks: Checks, base: str, commit: str) -> Found:
    hooks = checks.hooks
    if hooks.problem:
        return Found(f"The pre-commit hooks were not run, since {headline(hooks.problem, 300).rstrip(':')}.")
    if not hooks.ids:
        return Found()
    assert checks.setup
    clone = checks.setup.clone
    touched = clone.git.paths("diff-tree", "-r", "--no-renames", "--name-only", base, commit)
    checks.recorder.add("note", "Running the pre-commit hooks on the change.")
    tree = checks.check_out(commit, head=base)  # So the change is staged, as it would be for a commit.
    if _run(checks, tree, touched).passes:
        return Found("The pre-commit hooks pass.")

    # Each hook runs alone, so that it does not see what another has rewritten.
    failed = {name: run for name in hooks.ids if not (run := _run(checks, tree, touched, name)).passes}
    lacking = {name for name, run in failed.items() if _LACKS_ITS_PROGRAM.search(run.output)}
    tree, new, unclear = checks.check_out(base), {}, {}
    old_files = [f"./{path}" for path in touched if path in clone.files(base)]
    for name in (name for name in failed if name not in lacking):
        before = _run(checks, tree, touched, name, "--files", *old_files) if len(old_files) <= _MOST_ARGUMENTS else None
        # The hook may look at more than the files that it is given.
        if before is None or _HAD_NO_FILE in before.output:
            before = _run(checks, tree, touched, name, "--all-files")
        if failed[name].is_worse_than(before):
            new[name] = clip(failed[name].output, 6_000)
        elif failed[name].may_be_worse_than(before):
            unclear[name] = clip(failed[name].output, 6_000)
    if new and hook_config.PATH in touched:  # Changing them may be the job, and then a person reviews it.
        return Found(f"It changes the pre-commit hooks. In their old form these fail: {Listed.of(new)}.")
    if output := clip("\n".join((new or unclear).values()), 12_000):
        checks.recorder.add("check", output)
    if unclear and not new:
        said = f"These pre-commit hooks fail, and it is unclear whether the change is at fault: {Listed.of(unclear)}."
        return Found(said, output=output, is_unclear=True)
    if new:
        return Found(f"These pre-commit hooks fail on the change: {Listed.of(new)}.", fails=True, output=output)
    excuses = [
        lacking and f"These lack their program on this host: {Listed.of(lacking)}.",
        failed.keys() - lacking and f"These fail on the base too: {Listed.of(failed.keys() - lacking)}.",
    ]
    return Found(" ".join(["No pre-commit hook has a new failure.", *(each for each in excuses if each)]))


def _run(checks: Checks, tree: Tree, touched: list[str], *arguments: str) -> _Run:
    """Runs pre-commit, and undoes what its hooks have rewritten."""
    setup, scratch = checks.setup, checks.folder / "tmp"
    assert setup
    scratch.mkdir(exist_ok=True)
    env = checks.spawner.environment() | setup.variables(tree.path, checks.command) | {"TMPDIR": str(scratch)}
    spawner = setup.confine(checks.spawner.confined_to(checks.folder)).allowing(readable=[checks.hooks.folder])
    output, named, faulted = Capture(checks.recorder, "check", 0), set[str](), set[str]()

    def on_line(line: str) -> None:
        output(line := line.replace(f"{tree.path}/", ""))
        for path in (path for path in touched if path in line):
            if found := re.search(rf"(?<![\w./-])(\./)?{re.escape(path)}(?![\w/-]|\.\w)([:(]\d| line \d)?", line):
                named.add(path)
                if found[2]:
                    faulted.add(path)

    ended = spawner.run([*checks.hooks.argv, *arguments], tree.path, env, checks.timeout, on_line)
    told = output.text + (f"\nIt was stopped after {checks.timeout:g} s." if ended.timed_out else "")
    diff = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules")
    if rewritten := set(tree.git.paths(*diff, "--name-only")):
        with tree.git.spooled(*diff) as patch:
            told += f"\nThe hook rewrites files:\n{clean(patch.read(20_000).decode(errors='replace'))}"
        tree.restore()
    tree.lend_index()  # A hook may have staged what it rewrote.
    has_failed = (ended.code or ended.timed_out) and not _HAS_ANOTHER_STAGE.search(told)
    return _Run(not (has_failed or rewritten), told, named, faulted, rewritten)
