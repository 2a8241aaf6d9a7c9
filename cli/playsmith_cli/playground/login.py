"""Admits only browsers that have opened a link from the terminal."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# The browser loads nothing from another host, and no other page can frame this one.
_CONTENT_SECURITY_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'; frame-ancestors 'none'"
)


class Login:
    """ASGI middleware. Unlike Gradio's own login, it covers every route."""

    def __init__(self, app: ASGIApp, host: str, port: int) -> None:
        self._app = app
        self._url = f"http://{host}:{port}/"
        # Browsers share cookies between the ports of a host.
        self._cookie_name = f"playsmith-playground-{port}"
        self._cookie = secrets.token_urlsafe()
        self._is_single_use_by_token: dict[str, bool] = {}

    def create_link(self, *, single_use: bool = False) -> str:
        token = secrets.token_urlsafe()
        self._is_single_use_by_token[token] = single_use
        return f"{self._url}?token={token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
            await send(message)

        response = None if scope["type"] == "lifespan" else self._intercept_request(HTTPConnection(scope))
        await (response or self._app)(scope, receive, send_with_policy)

    def _intercept_request(self, request: HTTPConnection) -> Response | None:
        own_origin = f"http://{request.headers.get('host')}"
        if request.headers.get("origin", own_origin) != own_origin:
            return PlainTextResponse("Requests from other pages are refused.", 403)
        for token, is_single_use in self._is_single_use_by_token.items():
            if _compare_secrets(request.query_params.get("token", ""), token):
                if is_single_use:
                    del self._is_single_use_by_token[token]
                response = RedirectResponse("/", 303)
                response.set_cookie(self._cookie_name, self._cookie, httponly=True, samesite="lax")
                return response
        if _compare_secrets(request.cookies.get(self._cookie_name, ""), self._cookie):
            return None
        return PlainTextResponse("Open the link that `playsmith playground` printed in its terminal.", 401)


def _compare_secrets(given: str, expected: str) -> bool:
    return secrets.compare_digest(given.encode(), expected.encode())
