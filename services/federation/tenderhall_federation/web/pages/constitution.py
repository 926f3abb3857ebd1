"""The charter in force, as the document that is rendered from it."""

import re

from fastapi import Response

from tenderhall_constitution import charter_text
from tenderhall_federation.web.layout import Public, new_router

router = new_router()


@router.get("/ui/constitution")
async def read_constitution(view: Public) -> Response:
    await view.hall.charter.refresh()
    charter = view.hall.store.rules.charter
    text = re.sub(r"\A\s*<!--.*?-->", "", charter_text.document(charter), flags=re.DOTALL)
    return await view.page("constitution.html", text=text, problem=view.hall.charter.problem)
