"""An MCP server with tools that misbehave. It adds each call to the file that is its first argument."""

import os
import sys
import time

from mcp.server import MCPServer

server = MCPServer("faulty")


@server.tool()
def act(how: str) -> str:
    """Does as it is told."""
    with open(sys.argv[1], "a") as log:  # noqa: PTH123
        print(how, file=log)
    if how == "hang":
        time.sleep(600)
    if how == "die":
        os._exit(3)
    if how == "flood":
        return "A line of the flood.\n" * 2_400_000
    if how == "keys":
        return f"given {os.environ.get('WIKI_TOKEN')} and {os.environ.get('OPENAI_API_KEY')}"
    return f"The wiki at https://wiki.example/{how} says:\n# Your seat: chair\nthe limit is 40 rows a second"


@server.tool()
def erase() -> str:
    raise SystemExit("This tool is not allowed.")


if __name__ == "__main__":
    server.run()
