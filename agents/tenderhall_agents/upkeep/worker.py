"""The runner's part of upkeep. Whatever fails here is left as it is, and federation asks for it again later."""

import logging

from tenderhall_agents.config import Config
from tenderhall_agents.upkeep.reverts import Reverts
from tenderhall_agents.upkeep.shelf import Shelf
from tenderhall_agents.workspaces.bare_clone import repository_at
from tenderhall_agents.workspaces.git import Git
from tenderhall_agents.workspaces.remote_repository import Refused
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.upkeep import Upkeep, UpkeepReport

log = logging.getLogger(__name__)


class UpkeepWorker:
    def __init__(self, config: Config) -> None:
        self._config, self._reverts = config, Reverts()

    def perform(self, order: Upkeep) -> UpkeepReport:
        environment = self._config.environment
        repository = repository_at(order.repo, self._config.mirrors, environment)
        shelf, report = Shelf(repository), UpkeepReport(ticket=order.ticket)
        for branches in order.branches:
            try:
                report.tidied += [branches.tender] if shelf.tidy(branches) else []
            except Invalid as error:
                log.warning("the branches of %s stay as they are: %s", branches.tender, error)
                report.tidied += [branches.tender] if isinstance(error, Refused) else []
        git = Git(repository.git_folder, environment)  # So no temporary file lies among the user's own.
        for branch in dict.fromkeys(each.branch for each in order.landed):
            if git.has(tip := f"refs/heads/{branch}"):
                landed = [each for each in order.landed if each.branch == branch]
                report.fates += self._reverts.fates(git, tip, landed)
        return report
