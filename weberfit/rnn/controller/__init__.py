"""A controller that decides when a recurrent network stops and answers (Grahek et al.)."""

from importlib.util import find_spec
from typing import Any

from weberfit.runtime.extras import require_extra
from weberfit.runtime.lazy import lazy_names

_find, __dir__, __all__ = lazy_names(
    __name__,
    {
        "Activity": "motion",
        "Controllers": "controllers",
        "Motion": "motion",
        "OptimalRule": "yardsticks",
        "Payoff": "motion",
        "StoppingEnv": "environment",
        "StoppingVecEnv": "training",
        "StoppingVectorEnv": "environment",
        "TaskNetwork": "task",
        "fixed_lengths": "yardsticks",
        "load": "controllers",
        "optimal_rule": "yardsticks",
        "task_from_module": "task_training",
        "train": "training",
        "train_task": "task_training",
    },
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        require_extra("rnn")
    return _find(name)


if find_spec("gymnasium"):
    import gymnasium

    gymnasium.register(
        "weberfit/Stopping-v0",
        entry_point=f"{__name__}.environment:StoppingEnv",
        vector_entry_point=f"{__name__}.environment:StoppingVectorEnv",
    )
