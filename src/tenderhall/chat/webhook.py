"""The webhook, which announces each need to WEBHOOK_URL. The address is a secret, so no message holds it."""

import asyncio
import html

import httpx

from tenderhall.chat import message_split, reply_text
from tenderhall.chat.clients import Clients
from tenderhall.chat.journal import Journal
from tenderhall_base.errors import HallError, Unavailable
from tenderhall_base.http.client import client_options, retry_after
from tenderhall_base.text import clip
from tenderhall_base.wire.operations.status import Need

_PLACE = "webhook"
_LONGEST_WAIT = 300
_SUPPRESS_EMBEDS = 4
_ONLY_THIS_ONE_IS_REFUSED = (400, 413, 422)


class Webhook:
    def __init__(self, url: str, hall: Clients, journal: Journal) -> None:
        self._url, self._hall, self._journal = url, hall, journal
        self._http = httpx.AsyncClient(**client_options(url, ""))

    async def announce(self) -> None:
        """Posts each new need. A need is tried until the webhook takes it, or it no longer waits."""
        waiting = {need.key: need for need in await asyncio.to_thread(self._hall.needs)}
        known, refusal = self._journal.announced_at(_PLACE), None
        for need in (need for key, need in waiting.items() if key not in known):
            response = await self._post(await asyncio.to_thread(reply_text.as_seen_from, _PLACE, need, self._hall))
            if response.is_success:
                self._journal.note_announced(_PLACE, [need.key], waiting)
                self._journal.save()
                continue
            refusal = HallError(f"WEBHOOK_URL answers HTTP {response.status_code}; it is tried again")
            if response.status_code not in _ONLY_THIS_ONE_IS_REFUSED:
                await asyncio.sleep(min(retry_after(response), _LONGEST_WAIT))
                break
        if refusal:
            raise refusal

    async def _post(self, need: Need) -> httpx.Response:
        """Posts one need. Slack reads `text`, Discord reads `content`, and a program of your own reads `need`."""
        heading = reply_text.heading_of(need).replace("**", "", 2)
        text = "\n".join([heading, clip(need.detail, 600), f"`{need.command}`"])
        body = {
            "text": html.escape(text, quote=False),  # Slack's mentions are in angle brackets
            "content": message_split.split(text, 2_000)[0],
            "allowed_mentions": {"parse": []},
            "flags": _SUPPRESS_EMBEDS,
            "need": need.model_dump(mode="json"),
        }
        try:
            return await self._http.post(self._url, json=body, headers={"Idempotency-Key": reply_text.mark_of(need)})
        except httpx.HTTPError as error:
            raise Unavailable(f"WEBHOOK_URL gives no answer ({type(error).__name__}); it is tried again") from None
