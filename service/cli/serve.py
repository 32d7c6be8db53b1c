"""`fewsight serve`."""

import socket
from typing import Annotated

import typer

from models.errors import InvalidInput

_DRAIN_S = 50  # on SIGTERM, for the requests that are being answered


def serve(
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs FEWSIGHT_API_KEYS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
) -> None:
    """Serve the API and the web page."""
    import uvicorn

    from service.access import is_loopback
    from service.app import create_app
    from workers import logs
    from workers.settings import load_settings

    settings = load_settings()
    if not settings.api_keys and not is_loopback(host):
        raise InvalidInput(
            f"Listening on {host!r} would let the whole network in. Set FEWSIGHT_API_KEYS, or use 127.0.0.1."
        )
    try:  # uvicorn would start the models first, and report this among their log lines
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InvalidInput(f"Cannot listen: {error.strerror}. Choose another --port or --host.") from error
    logs.configure()
    uvicorn.run(
        create_app(settings),
        host=host,
        port=port,
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=_DRAIN_S,
    )
