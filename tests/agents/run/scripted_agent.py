"""A command agent for tests of work that goes on."""

from tests.agents.run.calc import CHECK
from tests.support.waiting import eventually, unique


class Agent:
    """A paid agent that runs one script at each of its starts, and keeps each prompt."""

    def __init__(self, hall, scripts, **settings):
        self.hall, self.folder = hall, hall.folder / unique()
        self.folder.mkdir()
        for n, script in enumerate(scripts):
            (self.folder / f"script-{n}").write_text(script.replace("WAIT", self.wait))
        start = f"n=$(ls {self.folder} | grep -c prompt); cat > {self.folder}/prompt-$n; sh -e {self.folder}/script-$n"
        self.name = hall.add_paid_agent(start, 0.01, **settings)

    @property
    def wait(self):
        return f"touch {self.folder}/waiting; until test -e {self.folder}/go; do sleep 0.05; done"

    @property
    def prompts(self):
        return [path.read_text() for path in sorted(self.folder.glob("prompt-*"))]

    def start(self, repo=None, **terms):
        place = {"repo": repo.path, "check": CHECK} if repo else {}
        return self.hall.client.mint("t", auto=True, **{"agent": self.name, "attempts": 1} | place | terms)

    def work(self, repo=None, **terms):
        return self.settled(self.start(repo, **terms))

    def settled(self, tender):
        return self.hall.client.wait(tender.id, timeout=120)

    def revised(self, tender, text="Go on."):
        return self.settled(self.hall.client.revise(tender.id, text))

    def await_its_wait(self):
        eventually((self.folder / "waiting").exists)

    def go(self):
        (self.folder / "go").touch()
