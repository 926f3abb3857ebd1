"""The kinds of value that settings have, each read from text as people write it."""

import os
import re
from datetime import time
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from tenderhall_base.addresses import is_loopback, web_address
from tenderhall_base.config_files import CURLY_QUOTES, listed
from tenderhall_base.errors import Invalid
from tenderhall_base.wire.common import BROADCAST, ONLY_ASCII
from tenderhall_base.wire.market import Policy


def expanded(path: str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise Invalid(
            f"a setting in the environment or a .env file names {path}, but that user's home is not known;"
            " a path in your own starts with ~/"
        ) from None


def _words(text: str) -> list[str]:
    """Splits text into words. It may be a list in JSON or YAML, but an IPv6 address keeps its brackets."""
    listing = re.fullmatch(r"\[(?![\da-f]*:)(.*)\]", text.strip(), re.DOTALL | re.IGNORECASE)
    return re.findall(r"""[^\s,;"']+""", listing[1] if listing else text)


def _lane_pairs(text: str) -> dict[str, str]:
    pairs = [re.split(r"[:=]", pair) for pair in listed(text)]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("expected pairs such as docs:thrifty,security:best")
    return {lane.strip().casefold(): policy for lane, policy in pairs}


def _entries(text: str) -> list[str]:
    """Splits text at commas only, since a path may hold spaces."""
    return _unquoted(text.split(","))


def _unquoted(entries: list[str]) -> list[str]:
    return list(filter(None, (entry.strip(f" \t\n,'\"{CURLY_QUOTES}") for entry in entries)))


def _paths(text: str) -> list[Path]:
    return [Path(os.path.expanduser(entry)).absolute() for entry in _entries(text)]  # noqa: PTH111


def _roots(text: str) -> list[tuple[str, str]]:
    """Returns the reader and the absolute path of each memory root."""
    roots = []
    for entry in _entries(text):
        named = re.fullmatch(r"([\w-]+) *= *(.+)", entry)
        reader, path = (named[1].lower(), named[2]) if named else (BROADCAST, entry)
        roots.append((reader, os.path.abspath(os.path.expanduser(path))))  # noqa: PTH100, PTH111
    return roots


def _ollama_url(text: str) -> str:
    """Returns a full URL. The text may lack a scheme or a port, as Ollama's own OLLAMA_HOST may."""
    if text.lower() in ("off", "none", "false"):
        return ""
    host = "127.0.0.1" if text.startswith(":") else ""
    url = urlsplit(text if "://" in text else f"http://{host}{text}")
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError("expected an address such as http://127.0.0.1:11434, or off")
    port = "" if url.port or "://" in text else ":11434"
    return f"{url.scheme}://{url.netloc}{port}{url.path}".replace("//0.0.0.0", "//127.0.0.1").rstrip("/")


def _endpoint_url(text: str) -> str:
    url = urlsplit(text if "://" in text else f"http://{text}")
    if url.scheme not in ("http", "https") or not url.hostname or not (url.port or "://" in text):
        raise ValueError("expected an address such as http://127.0.0.1:8081/v1")
    if url.password:
        raise ValueError("it must not hold a password; put the key in COUNCIL_KEY")
    return url.geturl().replace("//0.0.0.0", "//127.0.0.1").rstrip("/")


def _discord_ids(text: str) -> list[str]:
    """Returns the ids in the text, which may also be a list in JSON, or Discord's mentions."""
    ids = re.findall(r"""[^\s,;\[\]"'<@#!>]+""", text)
    if not all(re.fullmatch("[0-9]{15,20}", each) for each in ids):
        raise ValueError("expected ids, not names; in Discord's Developer Mode, right-click and choose Copy ID")
    return list(dict.fromkeys(ids))


def _transports(text: str) -> str:
    """Returns chat's transports with commas between them, or `off`."""
    words = _words(text.lower())
    if words in ([], ["off"]):
        return "off"
    if not set(words) <= {"local", "discord", "both", "telegram", "email"}:
        raise ValueError("expected off, or any of local, discord, telegram and email, with commas between them")
    return ",".join(words)


def forge_tokens(text: str) -> dict[str, str]:
    """Returns each token by its site. A site is reached over HTTPS, unless it is this machine or says otherwise."""
    tokens = {}
    for site, _, token in (word.partition("=") for word in _words(re.sub(r"\s*=\s*", "=", text))):
        if not (site and re.fullmatch("[!-~]+", token)):
            raise ValueError("expected HOST=TOKEN, as in github.com=TOKEN, so that a token goes only to its own host")
        url = urlsplit(web_address(site if "://" in site else f"https://{site}"))
        scheme = "http" if "://" not in site and is_loopback(url.hostname or "") else url.scheme
        tokens[f"{scheme}://{url.netloc.lower()}{url.path.rstrip('/')}"] = token
    return tokens


def _urls(text: str) -> list[str]:
    """Splits only before a scheme, since one of Apprise's addresses may hold commas and spaces."""
    urls = _unquoted(re.split(r"""[\s,;]+(?=["'\[]*[a-z\d]+://)""", text.strip().strip("[]"), flags=re.IGNORECASE))
    # Apprise would take a word after a space for one more topic, and anyone can read that of ntfy.sh.
    if not all(re.fullmatch(r"[a-z\d]+://[^\s?]*(\?(?!.*[,;]\s+\w+$).*)?", url, re.IGNORECASE) for url in urls):
        raise ValueError("expected addresses such as ntfy://TOPIC or tgram://TOKEN/CHAT, with commas between them")
    return urls


def _time_of_day(text: str) -> str | None:
    if text.strip().lower() in ("off", "none", "false"):
        return None
    if not (found := re.fullmatch(r"(\d{1,2})(?:[:.](\d\d))?", text.strip())) or int(found[1]) > 23:
        raise ValueError("expected a time of day such as 08:00 or 17:30, or off")
    return f"{int(found[1]):02}:{found[2] or '00'}"


def _reserve(text: str) -> float:
    word = str(text).strip().lower()
    if word in ("off", "none", "false"):
        return 0
    if found := re.fullmatch(r"(\d*\.?\d+) *(%?)", word):
        share = float(found[1]) / (100 if found[2] else 1)
        if share < 1:
            return share
    raise ValueError("expected a share below 1, such as 0.2 or 20%, or 0 for no reserve")


def _json_or_path(text: str) -> str:
    return text if text.startswith(("[", "{")) else str(expanded(text).resolve())


Port = Annotated[int, Field(ge=1, le=65535)]
Seconds = Annotated[float, Field(gt=0, le=7 * 86_400)]
Words = Annotated[list[str], BeforeValidator(_words)]
AnyCase = BeforeValidator(lambda text: text.strip().lower())
NoLimit = BeforeValidator(lambda text: None if str(text).strip().lower() in ("none", "off", "unlimited") else text)
AnyCasePolicy = Annotated[Policy, AnyCase]
AnyCaseWords = BeforeValidator(lambda text: _words(text.lower()))
LanePolicies = Annotated[dict[str, AnyCasePolicy], BeforeValidator(_lane_pairs)]
Token = Annotated[str, Field(pattern=ONLY_ASCII, repr=False)]
Days = Annotated[float, Field(ge=0, le=36_500)]
Reserve = Annotated[float, BeforeValidator(_reserve)]
Paths = Annotated[list[Path], BeforeValidator(_paths)]
Roots = Annotated[list[tuple[str, str]], BeforeValidator(_roots)]
OllamaUrl = Annotated[str, AfterValidator(_ollama_url)]
EndpointUrl = Annotated[str, AfterValidator(_endpoint_url)]
WebAddress = Annotated[str, AfterValidator(web_address)]
DiscordIds = Annotated[list[int], BeforeValidator(_discord_ids)]
Transports = Annotated[str, AfterValidator(_transports)]
JsonOrPath = Annotated[str, AfterValidator(_json_or_path)]
ForgeTokens = Annotated[dict[str, str], BeforeValidator(forge_tokens), Field(repr=False)]
SecretUrls = Annotated[list[str], BeforeValidator(_urls), Field(repr=False)]
TimeOfDay = Annotated[time | None, BeforeValidator(_time_of_day)]
