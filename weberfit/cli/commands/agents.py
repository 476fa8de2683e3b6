"""`weberfit agents`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from weberfit.cli.data_options import reads_trials
from weberfit.cli.options import Jobs, OutFolder, Overwrite, Seed, assignments, option, print_place
from weberfit.runtime.errors import WeberfitError

if TYPE_CHECKING:
    from weberfit.datasets.trials import Trials

_AGENT = (
    "A folder of trained networks, FILE.py:NAME for a function or torch module, or a file of "
    "trials that were played. May be repeated."
)


@reads_trials
def command(
    trials: "Trials",
    agent: Annotated[list[str], option("NAME=AGENT", _AGENT, "--agent")],
    out: OutFolder,
    greedy: Annotated[
        bool, typer.Option("--greedy", help="Take the likeliest arm, instead of drawing one.")
    ] = False,
    games: Annotated[int, option("N", "Games of the paper's protocol for networks, besides.")] = 0,
    quick: Annotated[bool, typer.Option("--quick", help="A rougher contrast.")] = False,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Let networks or any other agents play people's games, and compare them."""
    from weberfit.report.agents import compare_agents, printed, sections

    agents = {name: _agent(text) for name, text in assignments("--agent", agent).items()}
    options: dict[str, Any] = {"games": games, "greedy": greedy, "quick": quick, "seed": seed}
    found = compare_agents(agents, trials, out, jobs=jobs, overwrite=overwrite, **options)
    typer.echo(f"\n{printed(sections(found))}\n")
    print_place(out, no_report=False)


def _agent(text: str) -> Any:
    from weberfit import rnn
    from weberfit.cli.own_models import in_file
    from weberfit.rnn.saving import FILES

    if found := in_file(text):
        variables, name, file = found
        if name not in variables:
            problem = f"{file} defines no {name!r}" if name else f"Say what to take from {file}"
            raise WeberfitError(f"{problem}. Name one of its functions or modules, as {file}:NAME.")
        return variables[name]
    folder = Path(text).expanduser()
    is_saved = any((folder / name).exists() for name in FILES)
    return rnn.load(folder) if is_saved else text
