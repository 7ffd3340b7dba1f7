"""Users' own tools: Python functions, and MCP servers."""
