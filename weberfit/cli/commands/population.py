"""`weberfit population`."""

from pathlib import Path
from typing import Annotated

import typer

from weberfit.cli.options import FittedModel, Jobs, OutFolder, Overwrite, Seed, named_paths


def command(
    folders: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]DIR...", help="Saved fits. Several are contrasted."),
    ],
    out: OutFolder,
    model: FittedModel = None,
    covariates: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with a row for each participant.")
    ] = None,
    formula: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help='Such as "zeta ~ group + age". May be repeated.'),
    ] = None,
    free_repeat: Annotated[
        bool, typer.Option(help="Show a contrast in zeta with a repetition bias too.")
    ] = True,
    quick: Annotated[bool, typer.Option("--quick", help="Rougher, for a first look.")] = False,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
) -> None:
    """Estimate population means, spreads, group differences and covariates' effects."""
    from weberfit.cli.own_models import named_model, own_models
    from weberfit.fitting.fits import load
    from weberfit.fitting.population.results import FILES, KIND
    from weberfit.runtime.files.store import check_folder
    from weberfit.runtime.files.studies import Study

    chosen = named_model(model)
    sets = {name: load(path, own_models([chosen])) for name, path in named_paths(folders).items()}
    study = Study.of(*(fits.trials for fits in sets.values()))
    study = study._replace(inputs=(covariates.expanduser(),) if covariates else ())
    check_folder(out, KIND, [*FILES, *["report.html"] * report], study, overwrite)

    from weberfit.fitting.population.study import fit
    from weberfit.report.population import overview, write_population

    settings = {"free_repeat": free_repeat, "quick": quick, "seed": seed, "jobs": jobs}
    found = fit(sets, chosen, formula=formula, covariates=covariates, keep=out, **settings)  # type: ignore[arg-type]
    typer.echo(overview(found))
    if report:
        write_population(found, out, overwrite)
    else:
        found.save(out, overwrite=overwrite)
    typer.echo(f"\nWrote {out / 'report.html' if report else out}.")
