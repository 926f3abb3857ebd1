"""The places that notifications go to. Their addresses are secrets, so no message holds one."""

import hashlib
import html
import logging
import subprocess
from typing import Protocol

import httpx

from tenderhall.chat import message_split
from tenderhall.chat.config import Config
from tenderhall.chat.notifications.notices import Notice
from tenderhall_base.errors import HallError, Invalid
from tenderhall_base.http.client import client_options, retry_after
from tenderhall_base.mentions import without_mentions

_PATIENCE = 30
_SUPPRESS_EMBEDS = 4
_ONLY_THIS_ONE_IS_REFUSED = (400, 413, 422)


class NotSent(HallError):
    """Unless the whole target is known to be down, the fault may lie with this notice or with one of its readers."""

    def __init__(self, cause: str, *, wait_seconds: float = 0, is_only_this_one: bool = True) -> None:
        super().__init__(f"{cause}; it is tried again")
        self.cause, self.wait_seconds, self.is_only_this_one = cause, wait_seconds, is_only_this_one


class Target(Protocol):
    name: str
    place: str  # The journal notes under this what it has been sent.
    is_for_a_person: bool = True  # A person gets a digest, and a burst of needs is summed up for them.

    def send(self, notice: Notice) -> None:
        """Raises NotSent unless the notice was taken."""


class Service(Target):
    """Any service that Apprise knows."""

    def __init__(self, url: str, number: int) -> None:
        import apprise  # It is slow to load.

        logging.getLogger("apprise").disabled = True  # It would log addresses.
        self._apprise = apprise.Apprise(
            asset=apprise.AppriseAsset(
                app_id="Tenderhall", app_desc="Tenderhall", app_url="", image_url_mask="", image_url_logo=""
            )
        )
        self.name = f"address {number} of NOTIFY_URLS ({url.partition('://')[0]}://)"
        self.place = f"notify/{hashlib.sha256(url.encode()).hexdigest()[:16]}"
        if not self._apprise.add(url):
            raise Invalid(f"Apprise cannot use {self.name}; its documentation has the form for each service")

    def send(self, notice: Notice) -> None:
        title, body = without_mentions(notice.title), f"{without_mentions(notice.text)}\n{notice.link}"
        if not self._apprise.notify(body, title, body_format="text", timeout=_PATIENCE):
            raise NotSent(f"{self.name} does not take the message")


class Desktop(Target):
    """Apprise's own ways to a Linux desktop need packages that are built against the system's libraries."""

    name, place = "desktop://", "notify/desktop"

    def __init__(self, environment: dict[str, str]) -> None:
        self._environment = environment

    def send(self, notice: Notice) -> None:
        body = html.escape(f"{notice.text}\n{notice.link}", quote=False).replace("\\", "\\\\")
        argv = ["notify-send", "--app-name=Tenderhall", "--", notice.title, body]
        try:
            subprocess.run(argv, env=self._environment, capture_output=True, timeout=_PATIENCE, check=True)
        except (OSError, subprocess.SubprocessError):
            raise NotSent("desktop:// needs `notify-send`, and a desktop that is running") from None


class Webhook(Target):
    name, place, is_for_a_person = "WEBHOOK_URL", "webhook", False

    def __init__(self, url: str) -> None:
        self._url, self._http = url, httpx.Client(**client_options(url, ""))

    def send(self, notice: Notice) -> None:
        """Slack reads `text`, Discord reads `content`, and a program of your own reads `need`."""
        text = "\n".join([notice.title, notice.text, notice.link])
        body = {
            "text": html.escape(text, quote=False),  # Slack's mentions are in angle brackets.
            "content": message_split.split(text, 2_000)[0],
            "allowed_mentions": {"parse": []},
            "flags": _SUPPRESS_EMBEDS,
            "need": notice.need and notice.need.model_dump(mode="json"),
        }
        try:
            response = self._http.post(self._url, json=body, headers={"Idempotency-Key": notice.key})
        except httpx.HTTPError as error:
            raise NotSent(f"WEBHOOK_URL gives no answer ({type(error).__name__})", is_only_this_one=False) from None
        if not response.is_success:
            is_only_this_one = response.status_code in _ONLY_THIS_ONE_IS_REFUSED
            cause = f"WEBHOOK_URL answers HTTP {response.status_code}"
            raise NotSent(cause, wait_seconds=retry_after(response), is_only_this_one=is_only_this_one)


def services(urls: list[str], desktop: dict[str, str]) -> list[Target]:
    """Raises Invalid if an address cannot be used."""
    return [
        Desktop(desktop) if url.lower().startswith("desktop://") else Service(url, number)
        for number, url in enumerate(dict.fromkeys(urls), 1)
    ]


def of(config: Config) -> list[Target]:
    return services(config.notify_urls, config.desktop) + ([Webhook(config.webhook_url)] if config.webhook_url else [])
