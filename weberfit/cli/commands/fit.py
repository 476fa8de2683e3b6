"""`weberfit fit`."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, Any

import typer

from weberfit.cli.data_options import reads_trials
from weberfit.cli.options import (
    Jobs,
    NoReport,
    OtherPriors,
    OutFolder,
    Overwrite,
    Scheduler,
    Seed,
    assignments,
    option,
    print_place,
)
from weberfit.runtime.errors import WeberfitError

if TYPE_CHECKING:
    from weberfit.datasets.trials import Trials

_MODELS = (
    "Such as exact,weber+decay,FILE.py:NAME.  "
    "[default: exact, white and weber, and the noise-free rivals]"
)
_VERDICT = (
    "Test noise against a rule that is learned from the data. Models that you name then join the "
    "default ones.  [default: unless you name models]"
)
_USING = "The fitted model for the three above, a rival too.  [default: the best-supported]"
_PRIOR = "Such as 'zeta=beta(2,5)', in scipy's terms. Repeatable."


@reads_trials
def command(
    trials: "Trials",
    out: OutFolder,
    models: Annotated[list[str] | None, option("A,B", _MODELS)] = None,
    verdict: Annotated[bool | None, typer.Option("--verdict/--no-verdict", help=_VERDICT)] = None,
    by: Annotated[str | None, option("COLUMN", "Fit each value of this column apart.")] = None,
    priors: Annotated[str, option("default|findling", "The preset of priors.")] = "default",
    prior: Annotated[list[str] | None, option("NAME=DISTRIBUTION", _PRIOR)] = None,
    fixed: Annotated[
        list[str] | None, option("NAME=NUMBER", "Fix a parameter. Repeatable.", "--set")
    ] = None,
    vary: Annotated[
        list[str] | None, option("NAME=COLUMN", "Let a parameter differ by a column. Repeatable.")
    ] = None,
    precision: Annotated[
        float | None,
        option(
            "NATS", "Largest error of a log evidence; 0.1 by default, and more beyond 1,000 trials."
        ),
    ] = None,
    trajectories: Annotated[
        bool, typer.Option("--trajectories", help="Add values and errors trial by trial.")
    ] = False,
    checks: Annotated[bool, typer.Option("--checks", help="Add predictive checks.")] = False,
    performance: Annotated[
        bool, typer.Option("--performance", help="Add performance by decile of zeta.")
    ] = False,
    using: Annotated[str | None, option("NAME", _USING)] = None,
    other_priors: OtherPriors = False,
    no_report: NoReport = False,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit learning models to each participant, compare them, and write a report."""
    from weberfit.cli.own_models import named_model, named_models
    from weberfit.fitting.priors import Priors
    from weberfit.fitting.rehearsals import rehearsed_trajectories
    from weberfit.fitting.study import check_among_models, fit
    from weberfit.report.results import check_results_folder, write_results
    from weberfit.runtime.jobs.remote import connected

    extras: dict[str, Any] = {
        "trajectories": trajectories,
        "checks": checks,
        "performance": performance,
        "report": not no_report,
        "overwrite": overwrite,
    }
    check_results_folder(out, trials, **extras)
    if using and not (trajectories or checks or performance):
        raise WeberfitError("--using goes with --trajectories, --checks or --performance.")
    step_model, fitted_models = named_model(using), named_models(models)
    if using:
        check_among_models(step_model, fitted_models, verdict)
    changes = assignments("--prior or --set", [*(prior or []), *(fixed or [])])
    chosen = Priors(priors, **changes)
    for name in assignments("--set", fixed):
        if not chosen.changes[name].fixed:
            raise WeberfitError(f"--set takes a number. Use --prior for {name}={changes[name]}.")
    judged = not models if verdict is None else verdict
    early = trajectories and scheduler is None
    with (
        connected(scheduler) as client,
        rehearsed_trajectories(trials, jobs, judged) if early else nullcontext(),
    ):
        running: dict[str, Any] = {"jobs": jobs, "executor": client, "keep": out}
        fits = fit(
            trials,
            fitted_models,
            verdict=verdict,
            by=by,
            priors=chosen,
            vary=assignments("--vary", vary),
            precision=precision,
            seed=seed,
            **running,
        )
        summary = write_results(
            fits, out, using=step_model, other_priors=other_priors, **running, **extras
        )
    print(f"\n{summary}\n")
    print_place(out, no_report)
    if all(fitted.failed for fitted in fits.each):
        raise WeberfitError(f"Every fit failed. The reasons are in {out / 'fits.csv'}.")
