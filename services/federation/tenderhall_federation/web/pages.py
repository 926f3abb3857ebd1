from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import Environment, PackageLoader, StrictUndefined

from tenderhall_base.errors import Unauthorized
from tenderhall_base.wire.common import OPERATOR
from tenderhall_federation import availability, board, inbox, ledger, records, tokens
from tenderhall_federation.callers import THE_HALL
from tenderhall_federation.routes.access import Cursor, TheHall, Visitor

router = APIRouter(include_in_schema=False)

_SHOWN = 20
_templates = Environment(loader=PackageLoader(__package__, "templates"), autoescape=True, undefined=StrictUndefined)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}


def _page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status, _HEADERS)


@router.get("/")
async def home(hall: TheHall, visitor: Visitor, cursor: Cursor = None) -> Response:
    if visitor is None and not hall.config.open_reads:
        return _page("refused.html", 401, message="This board is private. `tenderhall open` prints a sign-in link.")
    signed_in = visitor is not None and visitor.is_operator
    mail = (await inbox.of(hall.db, OPERATOR, _SHOWN, None)).inbox if signed_in else []
    roster = await availability.listing(hall.db, hall.store.rules, 1_000, None)
    return _page(
        "board.html",
        signed_in=signed_in,
        unread=[each for each in mail if not each.read],
        board=await board.threads(hall.db, _SHOWN, cursor),
        tenders=await records.listing(hall.db, "", _SHOWN, None),
        scores=(await ledger.scoreboard(hall.db, _SHOWN, None)).scoreboard,
        agents=[agent for agent in roster.agents if agent.runner],
        paused=roster.paused,
    )


@router.get("/sign-in")
async def sign_in(request: Request, hall: TheHall, visitor: Visitor, code: str = "") -> Response:
    response = RedirectResponse("/", 303, _HEADERS)
    try:
        session = await hall.store.command(THE_HALL, lambda tx: tokens.sign_in(tx, code))
    except Unauthorized as error:
        return response if visitor else _page("refused.html", 401, message=str(error))
    lifetime = int(tokens.SESSION_LIFETIME.total_seconds())
    response.set_cookie(hall.cookie, session, lifetime, httponly=True, samesite="lax", secure=request.url.is_secure)
    return response
