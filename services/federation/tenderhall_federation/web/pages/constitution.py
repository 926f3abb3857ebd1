"""The charter in force, as the document that is rendered from it."""

import re

from fastapi import Response

from tenderhall_constitution import charter_text
from tenderhall_federation.web.layout import Public, new_router

router = new_router()


@router.get("/ui/constitution")
async def read_constitution(view: Public) -> Response:
    await view.hall.charter.refresh()
    rules = view.hall.store.rules
    in_force = {"daily_usd": rules.daily_usd, "daily_tokens": rules.daily_tokens, "approval_usd": rules.approval_usd}
    document = charter_text.document(rules.charter, rules.charter.budgets.model_copy(update=in_force))
    text = re.sub(r"\A\s*<!--.*?-->", "", document, flags=re.DOTALL)
    return await view.page("constitution.html", text=text, problem=view.hall.charter.problem)
