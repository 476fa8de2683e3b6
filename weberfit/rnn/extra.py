"""The optional packages that networks need."""

from importlib.util import find_spec

from weberfit.runtime.errors import WeberfitError


def require_extra(*more: str) -> None:
    """Refuse, before any work is done, to go on without the `rnn` extra."""
    if missing := [name for name in ("torch", "safetensors", *more) if find_spec(name) is None]:
        raise WeberfitError(
            f"Networks need {' and '.join(missing)}. "
            'In your clone of weberfit, run: pip install ".[rnn]"'
        )
