"""The routes on which the hall's own runner takes orders for a forge, and reports what it has seen there."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends

from tenderhall_base.errors import Forbidden
from tenderhall_base.wire.common import Done, Receipt
from tenderhall_base.wire.forge_orders import ForgeOrderReply, IssueNews, PollReport, PullRequestNews
from tenderhall_federation.forge import issues, orders, pull_request_news
from tenderhall_federation.routes.dependencies import Command, RunnerCommand, TheHall, Wait
from tenderhall_federation.state import lifecycle
from tenderhall_federation.storage.caller_permissions import THE_HALL

router = APIRouter(prefix="/runner/forge", include_in_schema=False)


async def _as_the_hall(command: RunnerCommand) -> Command:
    """This news mints, accepts and rejects tenders, so a guest may not bring it."""
    if command.caller.guest:
        raise Forbidden("only the hall's own runner speaks to a forge")
    return replace(command, caller=THE_HALL)


HallCommand = Annotated[Command, Depends(_as_the_hall)]


@router.post("/orders")
async def take_order(hall: TheHall, command: HallCommand, wait: Wait = 0) -> ForgeOrderReply:
    if not await command.finds_work(lifecycle.FORGE_TOPIC, lambda: orders.due(hall.db), wait):
        return ForgeOrderReply(order=None)
    return await command.repeatable(lambda tx: orders.take(tx, hall.config.forge_poll_seconds))


@router.post("/issues")
async def report_issue(command: HallCommand, body: IssueNews) -> Receipt:
    return await command.repeatable(lambda tx: issues.take(tx, body))


@router.post("/pull-requests")
async def report_pull_request(command: HallCommand, body: PullRequestNews) -> Done:
    return await command.repeatable(lambda tx: pull_request_news.take(tx, body))


@router.post("/polls")
async def report_poll(command: HallCommand, body: PollReport) -> Done:
    return await command.repeatable(lambda tx: orders.report(tx, body))
