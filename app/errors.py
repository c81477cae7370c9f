from deepcf.errors import DeepCFError


class InvalidInputError(DeepCFError):
    def __init__(self, errors: list[tuple[str, str]]) -> None:
        """Each error is a field and what is wrong with it."""
        super().__init__(errors)
        self.errors = errors

    def __str__(self) -> str:
        return ": ".join(self.errors[0])


class NotFoundError(DeepCFError):
    """No such user, item, interaction or model version."""


class ConflictError(DeepCFError):
    """A change that contradicts what is stored."""


class LimitError(DeepCFError):
    """A change that would take a stored collection past its limit."""


class UnavailableError(DeepCFError):
    """The same request may succeed later."""


class DatabaseSetupError(UnavailableError):
    """The database answers, but cannot be used until somebody changes it or its address."""


class OverloadedError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("The server is overloaded; retry shortly.")
