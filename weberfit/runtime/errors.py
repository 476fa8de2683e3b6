"""The error that users can mend."""


class WeberfitError(ValueError):
    """Bad input or settings. The message names the cause and the cure."""


class InterruptedRun(WeberfitError):
    """The disk or the workers failed. The input is sound, and the same call can carry on."""
