"""`weberfit reproduce NAME`: one subcommand for each module's entry in `weberfit.reproduce`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from weberfit.cli.data_options import with_reading_options
from weberfit.cli.options import Jobs, OutFolder, Seed

command = typer.Typer(help="Make a published result again, and compare.", no_args_is_help=True)

Quick = Annotated[bool, typer.Option("--quick", help="A smoke run, not to be quoted.")]
Networks = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Keep and reuse trained networks here.  [default: in --out]"),
]


@command.command()
@with_reading_options
def weber_fractions(
    out: OutFolder,
    reading: dict[str, Any],
    humans: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DATA", help="Trials, a dataset's name, or none.  [default: prolific]"
        ),
    ] = None,
    quick: Quick = False,
    networks: Networks = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Noisy networks' Weber fractions beside people's and the paper's."""
    from weberfit import reproduce

    people = None if humans == ["none"] else humans or "prolific"
    options = {"quick": quick, "reading": reading, "networks": networks, "seed": seed, "jobs": jobs}
    found = reproduce.weber_fractions(people, out, tell=typer.echo, **options)
    typer.echo(f"\n{found}\n\nSaved in {out}; open {out / 'report.html'}.")


@command.command()
def controller(
    out: OutFolder,
    quick: Quick = False,
    schedule: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="How a step's cost grows: constant, linear, triangular, quadratic."
        ),
    ] = "triangular",
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Grahek et al.'s controller, which decides when a network stops."""
    from weberfit import reproduce

    found = reproduce.controller(out, quick=quick, schedule=schedule, seed=seed, jobs=jobs)
    typer.echo(f"{found}\n\nOpen {out / found.name / 'report.html'}.")
