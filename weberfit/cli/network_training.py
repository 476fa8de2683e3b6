"""`weberfit rnn train`."""

from dataclasses import asdict, fields
from typing import Annotated

import typer

from weberfit.cli.options import Jobs, OutFolder, Overwrite, Scheduler, Seed, option

BANDITS = (
    "reversal, stable, volatile, restless (the people's task) or drifting (the networks' "
    "restless bandit); add -binary to the last two for rewards of 0 or 1"
)
NOISE = "SD of the computation noise."
DROPOUT = "Probability that a unit is silent for a game."
INPUT_NOISE = "SD of the noise on cues or rewards."
SCALED = "Scale each unit's noise by the size of its update."


def train(
    out: OutFolder,
    task: Annotated[str, option("NAME", f"bandit, weather, {BANDITS}.", "--task")] = "bandit",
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
    trials: Annotated[int, option("N", "Trials for each update.")] = 100,
    cues: Annotated[int, option("N", "How often a weather trial shows its cue.")] = 5,
    sequences: Annotated[
        bool, typer.Option("--sequences", help="Train on different cues, not on one repeated.")
    ] = False,
    learning_rate: Annotated[float, option("X", "RMSProp's step size.")] = 1e-4,
    device: Annotated[
        str | None, option("cpu|cuda", "Train with torch there, not on the fused CPU kernels.")
    ] = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Train a population by REINFORCE, and save it."""
    options = dict(locals())
    from weberfit.rnn import saving, training
    from weberfit.rnn.settings import Settings
    from weberfit.runtime.files.store import check_folder
    from weberfit.runtime.jobs.remote import connected

    settings = {
        field.name: options[field.name] for field in fields(Settings) if field.name in options
    }
    numbers = training.agent_numbers(agents)
    study = saving.study_of(
        {"settings": asdict(Settings(**settings)), "agents": numbers, "network": None}
    )
    check_folder(out, saving.KIND, saving.FILES, study, overwrite)
    with connected(scheduler) as client:
        networks = training.train(
            agents=numbers, device=device, jobs=jobs, executor=client, keep=out, **settings
        )
    networks.save(out, overwrite)
    print(str(networks).strip("<>"))
    if updates:
        last = networks.curves[:, -max(1, networks.curves.shape[1] // 10) :]
        print(f"Mean reward in the last tenth of training: {last.mean():.3f} of 1.")
    print(f"Saved in {out}.")
