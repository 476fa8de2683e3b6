"""Rules that serve only as bases, since no correction of the choices could stand in for them."""

import math
from typing import Any

from weberfit.runtime.compiled.compiling import inlined
from weberfit.simulators.models.options import rescorla_wagner
from weberfit.simulators.models.rules import START_VALUE, Arm, Update, arm, update

_USUAL_ERROR = 0.25


def fading(p: Any, memory: Any, trial: Any) -> Update:
    """The paper's rule, in which an unseen arm fades without noise, to a level of its own."""
    taught = rescorla_wagner(p, trial)
    unseen = arm(p.level, p.alpha_unchosen)
    return update(taught.chosen, taught.unchosen if trial.complete else unseen)


def utility(p: Any, memory: Any, trial: Any) -> Update:
    """The paper's rule on an S-shaped utility of the rewards, in which losses may loom larger."""
    felt = _felt(p, trial.reward)
    other = _felt(p, trial.other_reward) if trial.complete else 1 - felt
    return update(arm(felt, p.alpha, weber=p.zeta), arm(other, p.alpha, weber=p.zeta))


@inlined
def _felt(p: Any, reward: float) -> float:
    gain = 2 * reward - 1
    bent = gain * p.curvature / (1 + (p.curvature - 1) * abs(gain))
    return 0.5 + bent * (p.loss_aversion if gain < 0 else 1 - p.loss_aversion)


def surprise(p: Any, memory: Any, trial: Any) -> Update:
    """The paper's rule, whose rate rises with recent errors, and nears 1 beyond a threshold."""
    taught = rescorla_wagner(p, trial)
    return update(
        _surprised(p, memory, taught.chosen.target, trial.choice),
        _surprised(p, memory, taught.unchosen.target, trial.other),
    )


@inlined
def _surprised(p: Any, memory: Any, target: float, number: int) -> Arm:
    error = target - memory.expected[number]
    learned = p.alpha * math.exp(p.attention * memory.surprise[number])
    rate = 1 - (1 - p.alpha) / (1 - p.alpha + learned) / (1 + (error / p.threshold) ** 4)
    memory.surprise[number] += (abs(error) - _USUAL_ERROR - memory.surprise[number]) / 2
    memory.expected[number] += rate * error
    return arm(target, rate, weber=p.zeta)


def trend(p: Any, memory: Any, trial: Any) -> Update:
    """The paper's rule, whose choices count the last error again, as if it would go on."""
    taught = rescorla_wagner(p, trial)
    return update(
        _extrapolated(p, memory, taught.chosen.target, trial.choice),
        _extrapolated(p, memory, taught.unchosen.target, trial.other),
    )


@inlined
def _extrapolated(p: Any, memory: Any, target: float, number: int) -> Arm:
    error = target - memory.expected[number]
    memory.expected[number] += p.alpha * error
    return arm(target, p.alpha, weber=p.zeta, bias=p.foresight * error / p.tau)


def adapting(p: Any, memory: Any, trial: Any) -> Update:
    """Seen rewards count partly by their place in the range of their offer (Bavard et al. 2021)."""
    unchosen = arm(START_VALUE, 0.0)
    other = trial.other_reward if trial.complete else trial.reward
    memory.lowest[trial.offer] = min(memory.lowest[trial.offer], trial.reward, other)
    memory.highest[trial.offer] = max(memory.highest[trial.offer], trial.reward, other)
    if trial.complete:
        unchosen = _adapted(p, memory, trial.offer, other)
    return update(_adapted(p, memory, trial.offer, trial.reward), unchosen)


@inlined
def _adapted(p: Any, memory: Any, offer: int, reward: float) -> Arm:
    lowest, highest = memory.lowest[offer], memory.highest[offer]
    place = (reward - lowest) / (highest - lowest) if highest > lowest else START_VALUE
    return arm(reward + p.adaptation * (place - reward), p.alpha, weber=p.zeta)
