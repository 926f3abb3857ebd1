"""The options with which `agent allow` and the `project` commands give hosts, web search, servers and keys."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tenderhall_base.errors import Invalid

if TYPE_CHECKING:
    from tenderhall_base.wire.projects import Access


def access_options(
    host: Annotated[
        list[str] | None, Option(metavar="HOST", help="Let the sandbox reach it, such as *.example.com or db:8443.")
    ] = None,
    port: Annotated[
        list[int] | None, Option(min=1, max=65_535, help="Let the sandbox reach this port of the runner's host.")
    ] = None,
    web_search: Annotated[bool | None, Option(help="Let Claude Code search the web.")] = None,
    mcp: Annotated[list[str] | None, Option(metavar="NAME=URL|CMD", help="Give Claude Code an MCP server.")] = None,
    key: Annotated[
        list[str] | None, Option(metavar="VARIABLE=HOST", help="Send the key in that variable to this host only.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take a host, port, server or key away again.")
    ] = None,
) -> dict[str, Any]:
    given = {
        "hosts": [*(host or []), *(f"localhost:{each}" for each in port or [])],
        "mcp_servers": _pairs(mcp, "--mcp NAME=URL, or --mcp NAME=COMMAND"),
        "keys": _pairs(key, "--key VARIABLE=HOST, and put the key itself into the home's .env"),
        "drop": drop,
    }
    return {name: value for name, value in given.items() if value} | (
        {} if web_search is None else {"web_search": web_search}
    )


def _pairs(given: list[str] | None, form: str) -> dict[str, str]:
    if not all("=" in each for each in given or []):
        raise Invalid(f"write {form}")
    return {name.strip(): value.strip() for name, _, value in (each.partition("=") for each in given or [])}


def changed(access: "Access", options: dict[str, Any]) -> "Access":
    from tenderhall_base.wire.common import valid
    from tenderhall_base.wire.projects import Access

    found = access.joined(valid(Access, **{name: value for name, value in options.items() if name != "drop"}))
    found.web_search = options.get("web_search", access.web_search)
    for name in options.get("drop", []):
        if host := next((each for each in found.hosts if each in (name.lower(), f"localhost:{name}")), None):
            found.hosts.remove(host)
        elif not (found.mcp_servers.pop(name, None) or found.keys.pop(name, None)):
            raise Invalid(f"{name} is none of the hosts, ports, servers or keys that you have given")
    return found


def facts(access: "Access") -> dict[str, str]:
    return {
        "hosts": ", ".join(access.hosts),
        "web search": "yes" if access.web_search else "",
        "servers": ", ".join(access.mcp_servers),
        "keys": ", ".join(f"{name} for {url}" for name, url in access.keys.items()),
    }
