"""`lightrec serve`."""

import argparse
import ipaddress
import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from lightrec.cli.stopping import Stopped
from lightrec.errors import LightrecError, require
from lightrec.support.extras import require_extra

log = logging.getLogger(__name__)

_SECONDS_TO_FINISH = 5  # for the requests in flight, once the server is told to stop


def main(arguments: list[str]) -> None:
    description = "Serve a run over HTTP, and take up a new one at the same path. LIGHTREC_TOKEN sets a bearer token."
    parser = argparse.ArgumentParser(prog="lightrec serve", description=description, allow_abbrev=False)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder, or a checkpoint file")
    parser.add_argument("--host", default="127.0.0.1", help="(default: 127.0.0.1, this machine alone)")
    parser.add_argument("--port", type=int, default=8000, help="(default: 8000; 0 takes a free one)")
    parser.add_argument(
        "--catalog", type=Path, metavar="FILE", help="today's item table: titles, columns and new items"
    )
    workers = "processes, of one core each (default: WEB_CONCURRENCY, or 1)"
    parser.add_argument(
        "--workers", type=int, default=os.environ.get("WEB_CONCURRENCY") or 1, metavar="N", help=workers
    )
    parser.add_argument("--no-token", action="store_true", help="serve beyond loopback without LIGHTREC_TOKEN")
    options = parser.parse_args(arguments)
    require(options.workers > 0 and 0 <= options.port < 2**16, "--workers must be 1 or more, and --port 0 to 65535.")
    require_extra("serve")
    # A list is too small a job to share among threads, and idle ones would spin.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ.setdefault(name, "1")
    import uvicorn

    from lightrec.serving.http import app
    from lightrec.serving.http.reloading import Watcher

    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    *_, place = socket.getaddrinfo(options.host or "0.0.0.0", options.port, family, socket.SOCK_STREAM)[0]
    token = os.environ.get(app.TOKEN)
    require(
        token or options.no_token or ipaddress.ip_address(place[0]).is_loopback,
        f"Anyone who can reach {place[0]} could read any user's lists. Set {app.TOKEN}, or add --no-token.",
    )
    watcher = Watcher(options.run, options.catalog)
    with socket.create_server(place, family=family) as probe:
        host, port = probe.getsockname()[:2]  # a taken port is an error now, and port 0 gets its number
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    log.info("Serving the model %s at http://%s, with a description at /docs.", watcher.live.model.id, address)
    run = partial(uvicorn.run, host=host, port=port, access_log=False, log_level="warning", workers=options.workers)
    run = partial(run, timeout_graceful_shutdown=_SECONDS_TO_FINISH)
    if options.workers == 1:
        run(app.create_app(watcher, token))
    else:
        del watcher
        os.environ.update({app.RUN: str(options.run), app.CATALOG: str(options.catalog or "")})
        with _ending_as_signalled(), TemporaryDirectory(prefix="lightrec-metrics-") as os.environ[app.SHARED_METRICS]:
            factory = f"{app.__name__}:app_from_environment"
            run(factory, factory=True, timeout_worker_healthcheck=120)


@contextmanager
def _ending_as_signalled() -> Iterator[None]:
    """Raise `Stopped` for a signal that uvicorn's supervisor swallowed, which Python still writes to a socket."""
    reader, writer = socket.socketpair()
    with reader:
        with writer:
            writer.setblocking(False)
            earlier = signal.set_wakeup_fd(writer.fileno())
            try:
                yield
            finally:
                signal.set_wakeup_fd(earlier)
        for number in reader.recv(4096):
            if number in (signal.SIGINT, signal.SIGTERM):
                raise Stopped(number)
    raise LightrecError("The workers could not start.")
