class DeepCFError(Exception):
    """A failure that the user can act on. Its message is one sentence: the cause and the remedy."""


class CheckpointError(DeepCFError):
    """A checkpoint that is missing, damaged or from a newer release."""


class TooLittleDataError(DeepCFError):
    """Not enough events to train or evaluate on."""
