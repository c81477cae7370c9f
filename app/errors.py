from deepcf.errors import DeepCFError


class NotFoundError(DeepCFError):
    """No such user, item, interaction or model version."""


class ConflictError(DeepCFError):
    """A change that contradicts what is stored."""


class UnavailableError(DeepCFError):
    """The same request may succeed later."""


class OverloadedError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("The server is overloaded; retry shortly.")
