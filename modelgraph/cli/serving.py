"""What `label` and `review` share."""

import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from typer import Option

from modelgraph.cli.terminal import tell

Port = Annotated[
    int, Option("--port", metavar="N", min=0, max=65535, help="Default: any free one.", show_default=False)
]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the page's address.")]


def serve_page(start: Callable[[], Any], port: int, no_browser: bool) -> None:
    from modelgraph.labelling.server import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        tell("The page is at this address. Press Ctrl+C to stop.")
        if not no_browser:  # on a thread, since some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with suppress(KeyboardInterrupt):  # the usual way to end
        serve(start, port, announce)
