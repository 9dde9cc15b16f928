"""What a seat may look at before it answers: a tree, the tools of MCP servers, and commands in the sandbox."""
