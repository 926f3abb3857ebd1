"""A hall's MCP tools, through the official client."""

import asyncio
import json

import httpx2
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client


class Refused(Exception):
    pass


async def _ask(hall, token, question):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
        McpClient(streamable_http_client(f"{hall.url}/mcp", http_client=http)) as client,
    ):
        return await question(client)


def offered_to(hall, token):
    return {tool.name: tool for tool in asyncio.run(_ask(hall, token, McpClient.list_tools)).tools}


def tools_of(hall, token):
    def use(tool, **arguments):
        result = asyncio.run(_ask(hall, token, lambda client: client.call_tool(tool, arguments)))
        if result.is_error:
            raise Refused(result.content[0].text)
        return json.loads(result.content[0].text)

    return use
