"""Another host: a home of its own, in which `tenderhall runner` works for a hall elsewhere."""

import subprocess

from tenderhall.api.operator import OperatorClient
from tests.support.hall import BIN, Hall
from tests.support.waiting import eventually, unique


class Guest(Hall):
    def __init__(self, folder, hall, **settings):
        super().__init__(folder, **settings)
        self.name, self.desk, self.url, self.process = (
            unique("host"),
            OperatorClient(hall.url, hall.token),
            hall.url,
            None,
        )

    def admit(self, *agents):
        self.token = self.desk.admit(self.name, list(agents or self.agents.folders())).token
        return self

    def start(self, *prefix):
        argv = [*prefix, BIN / "tenderhall", "runner", "--url", self.url, "--token", self.token]
        with (self.folder / "output").open("a") as output:
            self.process = subprocess.Popen(
                argv, env=self.env, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        return self

    def join(self, *prefix):
        self.start(*prefix)
        eventually(lambda: self.process.poll() is not None or self.seen().state == "ready")
        assert self.process.poll() is None, self.output
        return self

    def seen(self):
        return next(runner for runner in self.desk.runners() if runner.name == self.name)

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def down(self):
        while self.process and self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(1)
            except subprocess.TimeoutExpired:
                continue  # it drains, and a second signal ends that
