"""The method table and its doors: RPC, MCP and HTTP."""
