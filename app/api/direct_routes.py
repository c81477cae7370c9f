"""Calls a route that has no dependencies directly, past FastAPI's router and inner middleware."""

from collections import defaultdict
from collections.abc import Sequence

from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.errors import HANDLED, problem_for
from app.api.routing import Route


class DirectRoutesMiddleware:
    def __init__(self, app: ASGIApp, routes: Sequence[Route]) -> None:
        self.app, self._routes = app, defaultdict[tuple[str, str], list[Route]](list)
        for route in routes:
            for method in route.methods or ():
                self._routes[method, _first_segment(route.path)].append(route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        for route in self._routes.get((scope.get("method", ""), _first_segment(path)), ()):
            if match := route.path_regex.match(path):
                if route.direct is None:
                    break
                scope["route"], scope["path_params"] = route, match.groupdict()
                try:
                    return await route.handle(scope, receive, send)
                except HANDLED as error:
                    return await problem_for(error)(scope, receive, send)
        return await self.app(scope, receive, send)


def _first_segment(path: str) -> str:
    return path[1:].partition("/")[0]
