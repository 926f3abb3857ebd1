"""From a labelled issue to its merge on a real Gitea, with the hall killed after each step that the forge has taken."""

import queue
import threading
from functools import partial

from tests.support.forges import FIX, Forged
from tests.support.gitea import GiteaRepository, Relay
from tests.support.waiting import eventually


class Assassin:
    """Kills the hall once Gitea has carried a request out, so that the hall never hears the reply."""

    def __init__(self, hall, relay):
        self._hall, self._awaited, self._struck, self._lock = hall, [], queue.Queue(), threading.Lock()
        relay.after = self._after

    def _after(self, request):
        with self._lock:
            if self._awaited and all(word in request for word in self._awaited[0].split()):
                self._hall.kill("supervisor", "federation", "runner")
                self._struck.put(self._awaited.pop(0))

    def strikes_at(self, requests, cause):
        self._awaited += requests
        cause()
        for request in requests:
            assert self._struck.get(timeout=120) == request
            self._hall.up()


def test_killing_the_hall_at_each_step_doubles_nothing(new_system_hall, gitea):
    with Relay(gitea) as relay:
        hall = new_system_hall(FORGE_POLL_SECONDS="1", FORGE_TOKENS=f"{relay.url}={gitea.token()}").up()
        remote = partial(GiteaRepository, gitea, through=relay.url)
        shop = Forged(hall, remote, [FIX, "touch reviewed", "touch mended"], label="agent", pull_requests=True)
        forge, assassin = shop.remote, Assassin(hall, relay)

        assassin.strikes_at(["GET /timeline", "POST git-receive-pack", "POST /pulls"], forge.issue)
        name = shop.tenders()[0].id
        first = shop.once(name, lambda tender: tender.pull_request.work).pull_request
        assert "**Verdict:** Proven" in forge.pull(first.number)["body"]

        review = partial(forge.review, first.number, "Review it.", [("calc.py", 2, "Name this.")])
        assassin.strikes_at(["GET /reviews/ /comments", "POST /comments"], review)
        second = shop.once(name, lambda tender: tender.pull_request.work != first.work).pull_request

        assassin.strikes_at(
            ["POST git-receive-pack"], partial(forge.status, second.head, "failure", description="E501")
        )
        third = shop.once(name, lambda tender: tender.pull_request.work != second.work).pull_request
        assert [each["sha"] for each in forge.commits(first.branch)] == [first.head, second.head, third.head]

        forge.await_head(first.number, third.head)
        assassin.strikes_at(["POST git-upload-pack"], partial(forge.merge, first.number))
        tender = shop.once(name, lambda tender: tender.merged)

        eventually(lambda: forge.state(1) == "closed")
        assert [run.verdict for run in tender.runs] == ["passed", "passed", "passed", "merged"]
        assert "Name this." in shop.agent.prompts[1] and "E501" in shop.agent.prompts[2]
        assert (len(shop.tenders()), len(forge.pulls()), len(forge.comments(first.number))) == (1, 1, 2)
        assert len(hall.credits(name)) == 1 and hall.alerts() == [] and tender.pull_request.rounds == 2
