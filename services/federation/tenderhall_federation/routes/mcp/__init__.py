"""The hall's MCP server."""
