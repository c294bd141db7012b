"""What every request passes: the token, the limits on its body and on the requests in flight, and the count."""

import asyncio
import hmac
import re
import time

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lightrec.serving.http.bodies import MOST_BYTES

_ROUTES = ("/recommend", "/similar", "/rerank", "/audience", "/health", "/metrics")
_OPEN = re.compile(r"/health|/docs|/openapi\.json|/static-offline-docs/[\w.-]+")  # any other path needs the token
_MOST_IN_FLIGHT, _MOST_BYTES_IN_FLIGHT = 512, 32 * MOST_BYTES
_PROBES = {("/health", "GET"), ("/health", "HEAD"), ("/metrics", "GET")}  # which a busy server answers too
_SECONDS_TO_UPLOAD = 10
_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)


def busy() -> Response:
    """Return the answer to a request that there is no room for."""
    return JSONResponse({"detail": "The server is busy. Try again in a second."}, 503, {"Retry-After": "1"})


class Guard:
    """Checks the token and the size of each request, and counts and times its answer."""

    def __init__(self, app: ASGIApp, token: str | None, registry: CollectorRegistry | None) -> None:
        self.in_flight = self.bytes_in_flight = 0
        self.app, self.expected = app, token and token.encode()
        self.requests = Counter("lightrec_requests", "Requests answered", ["route", "status"], registry=registry)
        self.seconds = Histogram(
            "lightrec_request_seconds", "Time to answer", ["route"], registry=registry, buckets=_BUCKETS
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        route, start = scope["path"] if scope["path"] in _ROUTES else "other", time.perf_counter()

        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.requests.labels(route, message["status"]).inc()
                self.seconds.labels(route).observe(time.perf_counter() - start)
            await send(message)

        if not (_OPEN.fullmatch(scope["path"]) or self._has_token(scope)):
            refusal = JSONResponse(
                {"detail": "Authorization: send Bearer and the token."}, 401, {"WWW-Authenticate": "Bearer"}
            )
            return await refusal(scope, receive, counting)
        if self.in_flight >= _MOST_IN_FLIGHT and (route, scope["method"]) not in _PROBES:
            return await busy()(scope, receive, counting)
        body = bytearray()
        self.in_flight += 1
        try:
            if fault := await self._upload(receive, body):
                return await fault(scope, receive, counting)
            await self._answer(scope, bytes(body), receive, counting)
        finally:
            self.in_flight -= 1
            self.bytes_in_flight -= len(body)

    async def _upload(self, receive: Receive, body: bytearray) -> Response | None:
        """Read a request's body into `body`, or return its refusal."""
        try:
            async with asyncio.timeout(_SECONDS_TO_UPLOAD):
                while True:
                    body += (piece := (message := await receive()).get("body", b""))
                    self.bytes_in_flight += len(piece)
                    if len(body) > MOST_BYTES:
                        return JSONResponse({"detail": f"body: more than {MOST_BYTES:,} bytes."}, 413)
                    if body and self.bytes_in_flight > _MOST_BYTES_IN_FLIGHT:
                        return busy()
                    if not message.get("more_body"):
                        return None
        except TimeoutError:
            return JSONResponse(
                {"detail": f"body: not sent within {_SECONDS_TO_UPLOAD} s."}, 408, {"Connection": "close"}
            )

    async def _answer(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        whole: list[Message] = [{"type": "http.request", "body": body}]

        async def replaying() -> Message:
            return whole.pop() if whole else await receive()

        # `curl -d` calls any body a form.
        headers = [header for header in scope["headers"] if header[0] != b"content-type"]
        await self.app({**scope, "headers": [*headers, (b"content-type", b"application/json")]}, replaying, send)

    def _has_token(self, scope: Scope) -> bool:
        scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        return not self.expected or (scheme.lower() == b"bearer" and hmac.compare_digest(token, self.expected))
