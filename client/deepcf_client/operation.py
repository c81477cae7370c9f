"""Makes one generator a plain method of `Client` and a coroutine method of `AsyncClient`."""

from collections.abc import Callable, Coroutine
from functools import wraps
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, overload

from deepcf_client.retry import Steps

if TYPE_CHECKING:
    from deepcf_client.clients import AsyncClient, Client


class Operation[**Arguments, Result]:
    def __init__(self, steps: Callable[Concatenate[Any, Arguments], Steps[Result]]) -> None:
        @wraps(steps)
        def method(client: Any, /, *given: Arguments.args, **named: Arguments.kwargs) -> Any:
            return client._run(steps(client, *given, **named))

        self._method = method

    @overload
    def __get__(self, client: Client, owner: type) -> Callable[Arguments, Result]: ...
    @overload
    def __get__(
        self, client: AsyncClient, owner: type
    ) -> Callable[Arguments, Coroutine[Any, Any, Result]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        return self._method if client is None else MethodType(self._method, client)
