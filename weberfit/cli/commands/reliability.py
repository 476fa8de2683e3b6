"""`weberfit reliability`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from weberfit.cli.options import (
    FittedModel,
    Jobs,
    NoReport,
    OutFolder,
    Overwrite,
    Seed,
    option,
    print_place,
)

_BY = "Conditions to treat separately.  [default: the fits' --by, unless it holds the sessions]"


def command(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR [DIR]", help="Saved fits; two are two sessions.")
    ],
    out: OutFolder,
    model: FittedModel = None,
    retest: Annotated[
        bool, typer.Option("--retest", help="The two values of the fits' --by are the sessions.")
    ] = False,
    by: Annotated[str | None, option("COLUMN", _BY)] = None,
    no_report: NoReport = False,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Each parameter's split-half reliability, or with two sessions its test-retest reliability."""
    from weberfit.analysis.planning.reliabilities import FILES, KIND, reliability, study_of
    from weberfit.cli.own_models import named_model, own_models
    from weberfit.fitting.fits import load
    from weberfit.runtime.files.store import check_folder

    chosen = named_model(model)
    sets = [load(folder, own_models([chosen])) for folder in folders]
    names = [*FILES, *["report.html"] * (not no_report)]
    check_folder(out, KIND, names, study_of(sets, retest), overwrite)
    fits = sets if len(sets) > 1 else sets[0]
    found = reliability(fits, chosen, retest=retest, by=by, seed=seed, jobs=jobs, preview=_preview)
    typer.echo(f"{found}\n")
    if no_report:
        found.save(out, overwrite=overwrite)
    else:
        from weberfit.report.planning import write_reliability

        write_reliability(found, out, overwrite)
    print_place(out, no_report)


def _preview(table: Any) -> None:
    typer.echo("From the separate estimates, while the population is fitted for latent:")
    typer.echo(f"{table.round(2).to_string(index=False)}\n")
