"""The `[NAME=]PATH` arguments of commands that set results side by side."""

from pathlib import Path

from weberfit.runtime.errors import WeberfitError


def named_paths(arguments: list[str]) -> dict[str, Path]:
    """Each path by its name. One without `NAME=`, or whose own name has an `=`, goes by its own."""
    found: dict[str, Path] = {}
    for text in arguments:
        name, equals, path = (part.strip() for part in text.partition("="))
        if not (name and equals) or Path(text).expanduser().exists():
            name, path = Path(text).expanduser().resolve().name, text
        if name in found:
            raise WeberfitError(f"Two sets are called {name!r}. Name each, as in patients=DIR.")
        found[name] = Path(path).expanduser()
    return found
