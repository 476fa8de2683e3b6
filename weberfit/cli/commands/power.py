"""`weberfit power`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from weberfit.cli import design_options as design
from weberfit.cli.data_options import with_reading_options
from weberfit.cli.options import (
    Jobs,
    NoReport,
    OutFolder,
    Overwrite,
    Seed,
    assignments,
    option,
    print_place,
)

_MODEL = "A name, or FILE.py:NAME.  [default: the pilot's best-supported one, or weber]"
_STABILITY = "The true values' correlation between conditions.  [default: the pilot's, or 0.5]"
_PLAYERS = "Simulated players in each group.  [default: 200, or 400 for a correlation]"


@with_reading_options
def command(
    reading: dict[str, Any],
    out: OutFolder,
    difference: Annotated[float | None, option("X", "Between two groups' means.")] = None,
    within: Annotated[
        bool, typer.Option("--within", help="The difference is between each person's conditions.")
    ] = False,
    stability: Annotated[float | None, option("R", _STABILITY)] = None,
    correlation: Annotated[
        float | None, option("R", "Of the true parameter with a covariate.")
    ] = None,
    parameter: Annotated[str, option("NAME", "The parameter that has the effect.")] = "zeta",
    model: Annotated[str | None, option("NAME", _MODEL)] = None,
    participants: Annotated[
        list[int] | None, option("N", "In the study, or in each group. May be repeated.")
    ] = None,
    pilot: Annotated[
        Path | None, option("DIR", "Saved fits or a saved population, whose people are assumed.")
    ] = None,
    condition: Annotated[
        str | None, option("VALUE", "The pilot's condition.  [default: its first]")
    ] = None,
    values: design.Values = None,
    blocks: design.Blocks = None,
    trials: Annotated[
        list[int] | None, option("N", "Trials a block. Repeat it to compare lengths.")
    ] = None,
    task: design.TaskName = None,
    schedule: design.Schedule = None,
    level: Annotated[float, option("P", "Of the two-sided test.")] = 0.05,
    players: Annotated[int | None, option("N", _PLAYERS)] = None,
    no_report: NoReport = False,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """The power of a planned design to find a difference or a correlation.

    Without a schedule, --feedback (partial by default) and --arms describe the task. The other
    options for reading data apply to the schedule. With no design, a pilot's fits give theirs.
    """
    from weberfit.analysis.planning.pilot import Pilot, open_pilot
    from weberfit.analysis.planning.plans import SIZES, Plan, effect_of
    from weberfit.analysis.planning.power_results import FILES, KIND
    from weberfit.cli.own_models import named_model, own_models
    from weberfit.runtime.files.store import check_folder

    effect, chosen = effect_of(parameter, difference, within, correlation), named_model(model)
    played: dict[str, Any] = {"blocks": blocks, "trials": trials, "task": task}
    played |= design.schedule_or_settings(schedule, reading)
    earlier = Pilot.of(
        open_pilot(pilot, own_models([chosen])) if pilot else None, chosen, condition
    )
    plan = Plan.of(effect, stability, earlier, assignments("--set", values), played)
    check_folder(out, KIND, [*FILES, *["report.html"] * (not no_report)], plan.study, overwrite)
    found = plan.run(participants or SIZES, level, players, seed, jobs, progress=True)
    typer.echo(f"{found}\n")
    if no_report:
        found.save(out, overwrite=overwrite)
    else:
        from weberfit.report.planning import write_power

        write_power(found, out, overwrite)
    print_place(out, no_report)
