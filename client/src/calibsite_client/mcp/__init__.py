"""The MCP server behind `calibctl mcp`. It needs the `mcp` extra."""
