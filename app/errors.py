from deepcf.errors import DeepCFError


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
