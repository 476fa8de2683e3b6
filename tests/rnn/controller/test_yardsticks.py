import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from weberfit import WeberfitError
from weberfit.rnn.controller.motion import SCHEDULES, Motion, Payoff
from weberfit.rnn.controller.yardsticks import fixed_lengths, optimal_rule


@pytest.mark.parametrize(
    ("schedule", "paid"),
    [
        ("constant", [0, 1, 2, 3]),
        ("linear", [0, 2, 5, 9]),
        ("triangular", [0, 3, 9, 19]),
        ("quadratic", [0, 4, 13, 29]),
    ],
)
def test_schedules(schedule, paid):
    assert Payoff(0.5, schedule).time_costs(4) == pytest.approx(0.5 * np.array(paid))


def test_best_fixed_lengths():
    def best(noise, cost):
        return fixed_lengths(Motion(input_noise=noise), Payoff(cost))["return"].idxmax()

    assert [best(2, 0.0004), best(2, 0.004), best(0.5, 0.0004), best(0.5, 0.004)] == [12, 6, 3, 2]
    first = fixed_lengths(Motion(), Payoff(0.1)).loc[1]
    assert first.tolist() == pytest.approx([0.97725, 6 * 0.97725 - 5], abs=1e-5)


def test_two_steps_against_quadrature():
    first, pays = stats.norm(1, 2), Payoff(0.1, "constant")

    def going_on(x):
        right = 1 / (1 + np.exp(-x / 2))
        return pays.reward(right * first.sf(-x) + (1 - right) * first.sf(x)) - 0.1

    bound = optimize.brentq(lambda x: going_on(x) - pays.reward(1 / (1 + np.exp(-x / 2))), 0, 9)
    inside = integrate.quad(
        lambda x: first.pdf(x) * (pays.reward(first.sf(-x)) - 0.1), -bound, bound
    )
    rule = optimal_rule(Motion(2, 2), pays)
    assert rule.bounds == pytest.approx([bound, 0], abs=1e-3)
    assert rule.value == pytest.approx(
        first.sf(bound) - 5 * first.cdf(-bound) + inside[0], abs=1e-4
    )


@pytest.mark.parametrize(
    ("motion", "payoff"),
    [
        (Motion(40, 0.5), Payoff(0.0004)),
        (Motion(40, 2), Payoff(0.004)),
        (Motion(20, 2, [0, 0.25, 1, 4]), Payoff(0.01, "constant", 3, 0)),
    ],
)
def test_simulation_earns_the_value_and_other_bounds_less(motion, payoff):
    direction, _, evidence = motion.draw(100_000, np.random.default_rng(0))
    rule = optimal_rule(motion, payoff)

    def earned(scale):
        steps, answers = type(rule)(0, scale * rule.bounds).apply(evidence)
        return payoff.returns(answers == direction, steps)

    assert abs(earned(1).mean() - rule.value) < 4 * stats.sem(earned(1))
    assert earned(1).mean() > max(earned(0.6).mean(), earned(1.6).mean())


@settings(max_examples=20)
@given(
    st.integers(1, 15),
    st.floats(0.1, 5),
    st.sets(st.sampled_from([0, 0.05, 0.5, 1, 3]), min_size=1),
    st.floats(0, 0.3),
    st.sampled_from(list(SCHEDULES)),
)
def test_the_rule_lies_between_fixed_lengths_and_free_time(steps, noise, coherences, cost, name):
    motion = Motion(steps, noise, coherences)
    free = fixed_lengths(motion, Payoff(0))["return"].iloc[-1]
    fixed = fixed_lengths(motion, Payoff(cost, name))["return"].max()
    assert fixed - 3e-4 < optimal_rule(motion, Payoff(cost, name)).value < free + 3e-4
    assert optimal_rule(motion, Payoff(0)).value == pytest.approx(free, abs=3e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Motion(0), "steps must be"),
        (lambda: Motion(input_noise=0), "nothing to accumulate"),
        (lambda: Motion(input_noise=np.nan), "input_noise must be"),
        (lambda: Motion(coherences=[]), "one or more"),
        (lambda: Motion(coherences=[-1, 1]), "without a sign"),
        (lambda: Motion(coherences="1"), "must be a number"),
        (lambda: Payoff(-1), "cost must be"),
        (lambda: Payoff(1, "cubic"), "Choose from constant"),
        (lambda: Payoff(1, right=-5, wrong=1), "must earn more"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(WeberfitError, match=message):
        make()


def test_yardsticks_say_what_they_take():
    motion = Motion(5, 2, (1,))
    for yardstick in fixed_lengths, optimal_rule:
        with pytest.raises(WeberfitError, match="Give a motion and a payoff"):
            yardstick(motion, 0.0004)
    rule = optimal_rule(motion, Payoff(0.0004))
    for shape in (9, 5), (1, 9), (5,):
        with pytest.raises(WeberfitError, match=r"as \(5 steps, trials\)"):
            rule.apply(np.ones(shape))
