"""What every request passes: the token, the limit on its body, and the count."""

import hmac
import re
import time

from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lightrec.serving.http.bodies import MOST_BYTES

_ROUTES = ("/recommend", "/similar", "/rerank", "/audience", "/health", "/metrics")
_OPEN = re.compile(r"/health|/docs|/openapi\.json|/static-offline-docs/[\w.-]+")  # any other path needs the token
_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)


class Guard:
    """Checks the token and the size of each request, and counts and times its answer."""

    def __init__(self, app: ASGIApp, token: str | None, registry: CollectorRegistry) -> None:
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
        body, has_more = bytearray(), True
        while has_more and len(body) <= MOST_BYTES:
            message = await receive()
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
        if len(body) > MOST_BYTES:
            return await JSONResponse({"detail": f"body: more than {MOST_BYTES:,} bytes."}, 413)(
                scope, receive, counting
            )
        whole: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replaying() -> Message:
            return whole.pop() if whole else await receive()

        # `curl -d` calls any body a form.
        headers = [header for header in scope["headers"] if header[0] != b"content-type"]
        await self.app({**scope, "headers": [*headers, (b"content-type", b"application/json")]}, replaying, counting)

    def _has_token(self, scope: Scope) -> bool:
        scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        return not self.expected or (scheme.lower() == b"bearer" and hmac.compare_digest(token, self.expected))
