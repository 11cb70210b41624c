"""The one tool table, shared by MCP, REST, the hooks and `Toolbox`."""
