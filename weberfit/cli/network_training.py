"""`weberfit rnn train`."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from weberfit.cli.data_options import read_if_given, with_reading_options
from weberfit.cli.design_options import task_settings
from weberfit.cli.options import Jobs, OutFolder, Overwrite, Scheduler, Seed, option
from weberfit.runtime.errors import WeberfitError

BANDITS = (
    "reversal, stable, volatile, restless (the people's task) or drifting (the networks' "
    "restless bandit); add -binary to the last two for rewards of 0 or 1; or, with more arms, "
    "daw, three-armed-reversal or selection"
)
NOISE = "SD of the computation noise."
DROPOUT = "Probability that a unit is silent for a game."
INPUT_NOISE = "SD of the noise on cues or rewards."
SCALED = "Scale each unit's noise by the size of its update."


_TASK = (
    f"bandit, weather, {BANDITS}; or FILE.py:NAME for a function that draws games.  "
    "[default: bandit]"
)


@with_reading_options
def train(
    reading: dict[str, Any],
    out: OutFolder,
    task: Annotated[str | None, option("NAME", _TASK, "--task")] = None,
    schedule: Annotated[
        list[str] | None, option("DATA", "Train on this study's games, in place of a task.")
    ] = None,
    agents: Annotated[int, option("N", "Independently seeded networks.")] = 50,
    noise: Annotated[float, option("SD", f"{NOISE} The paper has 0.5, or 1 for weather.")] = 0,
    scaled_noise: Annotated[bool, typer.Option("--scaled-noise", help=SCALED)] = False,
    dropout: Annotated[float, option("P", DROPOUT)] = 0,
    inverted_dropout: Annotated[
        bool, typer.Option("--inverted-dropout", help="Scale the kept units up by 1 / (1 - P).")
    ] = False,
    input_noise: Annotated[float, option("SD", INPUT_NOISE)] = 0,
    entropy: Annotated[float, option("X", "Weight of the bonus for decision entropy.")] = 0,
    l1: Annotated[float, option("X", "Weight of the penalty on recurrent weights.")] = 0,
    cell: Annotated[str, option("elman|gru|lstm", "The kind of recurrent cell.")] = "elman",
    units: Annotated[int, option("N", "Recurrent units.")] = 48,
    nonlinearity: Annotated[str, option("tanh|relu", "The units' nonlinearity.")] = "tanh",
    discount: Annotated[float, option("X", "Discount on later rewards.")] = 0.5,
    updates: Annotated[int, option("N", "Gradient steps.")] = 50_000,
    trials: Annotated[int | None, option("N", "Trials for each update.  [default: 100]")] = None,
    cues: Annotated[int, option("N", "How often a weather trial shows its cue.")] = 5,
    sequences: Annotated[
        bool, typer.Option("--sequences", help="Train on different cues, not on one repeated.")
    ] = False,
    learning_rate: Annotated[
        float | None, option("X", "RMSProp's step size.  [default: by cell and units]")
    ] = None,
    device: Annotated[
        str | None, option("cpu|cuda", "Train with torch there, not on the fused CPU kernels.")
    ] = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Train a population by REINFORCE, and save it.

    Without a schedule, --feedback (partial, complete or mixed) and --arms describe the task. The
    other options for reading data apply to the schedule.
    """
    options = dict(locals())
    from weberfit.rnn import saving, training
    from weberfit.rnn.settings import Settings
    from weberfit.rnn.sources import recipe_for
    from weberfit.runtime.extras import require_networks
    from weberfit.runtime.files.store import check_folder
    from weberfit.runtime.jobs.remote import connected
    from weberfit.runtime.jobs.runner import Runner

    require_networks()
    if task and schedule:
        raise WeberfitError("Give either --task or --schedule.")
    options |= task_settings({} if schedule else reading)
    people = read_if_given(schedule, reading, "--schedule")
    games = _task(task or "bandit") if people is None else people
    names = (field.name for field in fields(Settings) if field.name != "task")
    settings = {name: options[name] for name in names if options.get(name) is not None}
    numbers, (recipe, source) = training.agent_numbers(agents), recipe_for(games, settings)
    study = saving.study_of({"settings": asdict(recipe), "agents": numbers, "network": None})
    check_folder(out, saving.KIND, saving.FILES, study, overwrite)
    with connected(scheduler) as client:
        runner = Runner.of(jobs, client, out)
        networks = training.train_recipe(recipe, source, numbers, runner, device=device)
    networks.save(out, overwrite)
    print(str(networks).strip("<>"))
    if updates:
        last = networks.curves[:, -max(1, networks.curves.shape[1] // 10) :]
        print(f"Mean reward in the last tenth of training: {last.mean():.3f} of 1.")
    print(f"Saved in {out}.")


def _task(text: str) -> Any:
    """The function that `FILE.py:NAME` stands for, or else the name of a task."""
    from weberfit.cli.own_models import in_file
    from weberfit.rnn.settings import task_name

    if not (found := in_file(text)):
        try:
            return task_name(text)
        except WeberfitError as error:
            if not (Path(text).suffix or Path(text).exists()):
                raise
            raise WeberfitError(
                f"--task takes the name of a task. To train on the games in {text}, give it as "
                "--schedule."
            ) from error
    variables, name, file = found
    if not callable(variables.get(name)):
        problem = (
            f"{file} defines no function {name!r}" if name else f"Say what to take from {file}"
        )
        raise WeberfitError(f"{problem}. Name the function that draws games, as {file}:NAME.")
    return variables[name]
