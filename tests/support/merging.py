"""A project whose check counts its own runs, and whose agent follows one script to work and another to resolve."""

from tests.support.repo import Repo
from tests.support.waiting import eventually, unique

CHANGELOG = "# Changelog\n\n## Unreleased\n\n- An old entry.\n"
FILES = {"CHANGELOG.md": CHANGELOG, "list.txt": "first\n", "README.md": "A shop.\n"}
KEEP_BOTH = "sed -i -E '/^(<{7}|[|]{7}|={7}|>{7})/d' list.txt"
COST = 0.25


class Shop:
    """Its check fails on the files `bad` and `trap` without `safe`, and on `red` without `mend`."""

    def __init__(self, hall, folder, files=None, **settings):
        self.hall, self.client, self.folder = hall, hall.client, folder / unique()
        self.repo = Repo(self.folder / "repo", FILES | (files or {}))
        for name in ("checks", "starts", "hook"):
            (self.folder / name).touch()
        counted = f"echo >> {self.folder}/checks; . {self.folder}/hook"
        fails = "test -e bad -a -e trap -a ! -e safe || test -e red -a ! -e mend"
        (self.folder / "check").write_text(f"{counted}; ! {{ {fails}; }}")
        script = f"{self.folder}/$TENDERHALL_TENDER"
        start = f"echo >> {self.folder}/starts; cat > {script}.prompt; sh -e {script}; cp {script}.next {script}"
        self.agent = hall.add_paid_agent(start, COST, daily_budget_usd=1_000)
        terms = {"setup": "", "check": f"sh {self.folder}/check", "defaults": {"proof": "check", "agent": self.agent}}
        self.project = self.client.add_project(self.repo.path, **terms | settings).name

    def start(self, script, then=KEEP_BOTH, **terms):
        tender = self.client.mint("t", project=self.project, **terms)
        (self.folder / tender.id).write_text(script)
        (self.folder / f"{tender.id}.next").write_text(then)
        return self.client.dispatch(tender.id).id

    def settled(self, name):
        return self.client.wait(name, timeout=300)

    def close(self, *scripts, **terms):
        """Has a tender closed for each script, and starts the counts afresh."""
        names = [self.start(script, **terms) for script in scripts]
        for tender in map(self.settled, names):
            assert tender.status in ("closed", "review"), tender.note
            if tender.status == "review":
                self.client.accept(tender.id)
        for name in ("checks", "starts"):
            (self.folder / name).write_text("")
        return names

    def merge(self, *names, **options):
        self.client.merge_many(names, **options)
        return [self.settled(name) for name in names]

    def in_the_check(self, script):
        (self.folder / "hook").write_text(script)

    @property
    def wait(self):
        return f"touch {self.folder}/waiting; until test -e {self.folder}/go; do sleep 0.05; done"

    def await_the_wait(self):
        eventually((self.folder / "waiting").exists)

    def go(self):
        (self.folder / "go").touch()

    @property
    def checks(self):
        return len((self.folder / "checks").read_text())

    @property
    def agent_runs(self):
        return len((self.folder / "starts").read_text())

    def files(self, branch="main"):
        return set(self.repo.git("ls-tree", "--name-only", branch).split()) - FILES.keys()

    def landed(self):
        """Returns the tenders that main's commits name, oldest first."""
        return self.repo.git("log", "--reverse", "--format=%(trailers:key=Tenderhall-Tender,valueonly)", "main").split()
