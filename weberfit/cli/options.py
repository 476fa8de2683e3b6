"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from weberfit.runtime.errors import WeberfitError

OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="Folder for the results.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same numbers.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Cores to use.  [default: all]")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
_OTHER_PRIORS = "Fit again under the other preset, to see whether the verdict holds."
OtherPriors = Annotated[bool, typer.Option("--other-priors", help=_OTHER_PRIORS)]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace another study's results in --out.")
]
FittedModel = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A fitted model, a rival too, or FILE.py:NAME.  [default: the best-supported]",
    ),
]
NoReport = Annotated[bool, typer.Option("--no-report", help="Skip report.html.")]


def option(metavar: str, help: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=help)


def print_place(out: Path, no_report: bool) -> None:
    """Say where to look."""
    folder = out if out.name else "this folder"
    print(f"The results are in {folder}." if no_report else f"The report is {out / 'report.html'}.")


def assignments(flag: str, texts: list[str] | None) -> dict[str, str]:
    """Read the NAME=VALUE arguments of a repeatable option."""
    found: dict[str, str] = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise WeberfitError(f"{flag} takes NAME=VALUE, not {text!r}.")
        if name in found:
            raise WeberfitError(f"{flag} names {name!r} twice. Give it once.")
        found[name] = value
    return found


def named_paths(arguments: list[str]) -> dict[str, Path]:
    """Read `[NAME=]PATH` arguments. A path with no name, or with an `=` in it, goes by its own."""
    found: dict[str, Path] = {}
    for text in arguments:
        name, equals, path = (part.strip() for part in text.partition("="))
        if not (name and equals) or Path(text).expanduser().exists():
            name, path = Path(text).expanduser().resolve().name, text
        if name in found:
            raise WeberfitError(f"Two sets are called {name!r}. Name each, as in patients=DIR.")
        found[name] = Path(path).expanduser()
    return found
