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


class ForbiddenError(DeepCFError):
    """More than the caller's credential allows."""


class CredentialError(DeepCFError):
    """The credential is missing, wrong or no longer valid."""


class LinkedVisitorError(CredentialError):
    """Or whoever used the browser next could read that user's lists."""

    def __init__(self) -> None:
        super().__init__("This visitor was merged into a user, so their token no longer holds.")


class RateLimitError(DeepCFError):
    def __init__(self, message: str, seconds: int) -> None:
        """The same request may succeed after so many seconds."""
        super().__init__(message)
        self.seconds = seconds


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
