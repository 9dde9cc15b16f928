"""`council serve` and `council mcp`."""

import ctypes
import sys
from pathlib import Path
from typing import Annotated

from ..errors import require_extra
from .options import Seating, flag

Tools = Annotated[
    list[str] | None,
    flag("--tool", help="An MCP server of the config that requests may use. Repeatable.", metavar="NAME"),
]
AllowRun = Annotated[bool, flag("--allow-run", help="Let requests have seats run commands in the sandbox.")]


def serve(
    seating: Seating,
    host: Annotated[str, flag("--host", help="The address to listen on. Default: 127.0.0.1.")] = "127.0.0.1",
    port: Annotated[
        int, flag("--port", help="Default: 8765. With 0, any free one.", min=0, max=65535, metavar="N")
    ] = 8765,
    token: Annotated[
        str | None, flag("--token", help="What clients must send. Needed beyond loopback.", envvar="COUNCIL_TOKEN")
    ] = None,
    allow_host: Annotated[
        list[str] | None, flag("--allow-host", help="A name that it is reached by. Repeatable.", metavar="NAME")
    ] = None,
    root: Annotated[
        list[Path] | None,
        flag("--root", help="A folder that requests may read. Repeatable. Default: none.", metavar="DIR"),
    ] = None,
    tool: Tools = None,
    allow_run: AllowRun = False,
) -> None:
    """Serve the web app and the HTTP API. --max-cost caps each request."""
    require_extra("serve", "fastapi", "uvicorn", "python_multipart")
    from ..server import app, bounds
    from .session import until_signalled

    roots = bounds.resolved_roots(root or ())
    _give_large_blocks_back()
    # While a thread checks quotes in a large packet, every other step waits this long for the interpreter.
    sys.setswitchinterval(0.0005)
    until_signalled(
        lambda until: app.serve(
            host,
            port,
            token=token,
            allowed_hosts=allow_host or (),
            roots=roots,
            options=seating.options(),
            offer=bounds.Offer(tool or (), allow_run),
            until=until,
            tell=lambda notice: print(notice, file=sys.stderr, flush=True),
        ),
        lambda: "The next server goes on with its runs.",
        drains=True,
    )


def mcp(
    seating: Seating,
    root: Annotated[
        list[Path] | None,
        flag("--root", help="A folder that tools may read. Repeatable. Default: this one.", metavar="DIR"),
    ] = None,
    tool: Tools = None,
    allow_run: AllowRun = False,
) -> None:
    """Serve the council, panel, refutation and ledger over MCP, on stdio. --max-cost caps each run."""
    require_extra("serve", "mcp")
    from ..server import bounds
    from ..server.mcp import serve as serve_mcp
    from .session import wait_for

    wait_for(serve_mcp(bounds.resolved_roots(root or [Path()]), seating.options(), bounds.Offer(tool or (), allow_run)))


def _give_large_blocks_back() -> None:
    """Left to itself, glibc keeps what a large run's prompts took, in each thread's heap, for the server's life."""
    mmap_threshold, trim_threshold = -3, -1
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(mmap_threshold, 4_000_000)
        mallopt(trim_threshold, 8_000_000)
