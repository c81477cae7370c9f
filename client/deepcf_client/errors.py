from collections.abc import Sequence
from typing import Any, Self

import httpx


class DeepCFError(Exception):
    """A call failed.

    Where it carried events, items or user ids, `pending` has those that the server has not
    acknowledged. Passing them to the same method again cannot store anything twice.
    """

    pending: Sequence[Any] = ()


class NoAnswerError(DeepCFError):
    """The server could not be reached, or did not answer in time."""


class APIError(DeepCFError):
    """The server, or a proxy in front of it, answered with an error."""

    def __init__(
        self, status: int, detail: str, fields: dict[str, str], request_id: str | None
    ) -> None:
        super().__init__(status, detail, fields, request_id)  # so that it can be pickled
        self.status, self.detail, self.fields, self.request_id = status, detail, fields, request_id

    def __str__(self) -> str:
        return f"{self.detail} (status {self.status})"

    @classmethod
    def of(cls, response: httpx.Response) -> Self:
        try:
            problem = response.json()
            detail = problem["detail"]
            fields = {error["field"]: error["message"] for error in problem.get("errors", [])}
        except ValueError, LookupError, TypeError:  # a proxy's own page
            detail, fields = response.reason_phrase, {}
        return cls(response.status_code, detail, fields, response.headers.get("X-Request-Id"))
