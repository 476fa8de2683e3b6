"""`weberfit recover`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from weberfit.cli import design_options as design
from weberfit.cli.data_options import read_if_given, with_reading_options
from weberfit.cli.options import Jobs, OutFolder, Overwrite, Scheduler, Seed, assignments, option

_MODELS = (
    "Those that play and are fitted: names, or FILE.py:NAME.  "
    "[default: exact,white,weber, and with data the leading rivals]"
)


@with_reading_options
def command(
    out: OutFolder,
    reading: dict[str, Any],
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DATA...]", help="Trials, or a folder of fits. Leave it out to plan a design."
        ),
    ] = None,
    models: Annotated[
        list[str] | None,
        option("A,B", _MODELS),
    ] = None,
    participants: Annotated[
        int | None, option("N", "Players in a study.  [default: as in the data, or 100]")
    ] = None,
    repeats: Annotated[int | None, option("N", "Simulated studies of each model.")] = None,
    blocks: design.Blocks = None,
    trials: Annotated[
        list[int] | None, option("N", "Planned trials a block. Repeat it to compare lengths.")
    ] = None,
    task: design.TaskName = None,
    truth: Annotated[
        str | None,
        option("fitted|human|prior", "True parameters.  [default: fitted, or with no data human]"),
    ] = None,
    values: Annotated[
        list[str] | None, option("NAME=VALUE", "A true number or scipy distribution.", "--set")
    ] = None,
    by: Annotated[str | None, option("COLUMN", "Treat its values separately.")] = None,
    priors: Annotated[str | None, option("default|findling", "The preset of priors.")] = None,
    prior: Annotated[
        list[str] | None, option("NAME=VALUE", "Fix a parameter, or give it a scipy prior.")
    ] = None,
    vary: Annotated[
        list[str] | None, option("NAME=COLUMN", "Let a parameter differ by a column.")
    ] = None,
    precision: Annotated[
        float | None, option("NATS", "The error of a log evidence, as in fit.")
    ] = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
) -> None:
    """Find out which parameters and models a design can recover, by simulating and refitting."""
    from weberfit.analysis.recovery.results import KIND
    from weberfit.analysis.recovery.study import recover, study_of
    from weberfit.cli.own_models import named_models, own_models
    from weberfit.fitting.priors import Priors
    from weberfit.runtime.files.store import check_folder
    from weberfit.runtime.jobs.remote import connected

    plan: dict[str, Any] = {"blocks": blocks, "trials": trials or None, "task": task}
    plan |= design.task_settings({} if data else reading)
    players, given = named_models(models), assignments("--set", values)
    source = _trials_or_fits(data, reading, own_models(players))
    study = study_of(getattr(source, "trials", source), plan, given)
    check_folder(out, KIND, (), study, overwrite)
    changes = assignments("--prior", prior)
    with connected(scheduler) as client:
        recovery = recover(
            source,
            players,
            participants=participants,
            repeats=repeats,
            truth=truth,
            parameters=given,
            by=by,
            priors=Priors(priors or "default", **changes) if priors or changes else None,
            vary=assignments("--vary", vary) or None,
            precision=precision,
            seed=seed,
            jobs=jobs,
            executor=client,
            keep=out,
            **plan,
        )
    typer.echo(recovery)
    if report:
        from weberfit.report.recovery import write_recovery

        write_recovery(recovery, out, overwrite)
    else:
        recovery.save(out, overwrite=overwrite)
    typer.echo(f"\nWrote {out / 'report.html' if report else out}.")


def _trials_or_fits(data: list[str] | None, reading: dict[str, Any], own: list[Any]) -> Any:
    """The trials or saved fits that DATA names, if it names any."""
    from weberfit.runtime.files.store import MANIFEST

    if not (data and len(data) == 1 and (Path(data[0]).expanduser() / MANIFEST).exists()):
        return read_if_given(data, reading, "DATA")
    from weberfit.fitting.fits import load

    read_if_given(None, reading, "a file of trials")
    return load(data[0], own)
