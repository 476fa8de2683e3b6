"""An agent that played several people's games counts once."""

import numpy as np
import pytest

import weberfit as wf
from weberfit.datasets.agents import by_play
from weberfit.fitting.fit_sets import FitSettings
from weberfit.fitting.setups import set_up
from weberfit.fitting.study import fit_setups


def yoked(agents, people=12, seed=0):
    """Simulated learners, labelled as so many agents who shared out the people's games."""
    table = wf.simulate(participants=people, blocks=2, trials=20, seed=seed).trials.table
    agent = "net00" + (table.groupby("participant").ngroup() % agents + 1).astype(str)
    person = table["participant"]
    return table.assign(participant=agent + "-" + person, agent=agent, yoked_to=person)


def test_the_reader_makes_each_agent_one_participant_with_every_game_as_a_block():
    table = yoked(3).sample(frac=1, random_state=0).reset_index(drop=True)
    trials = wf.read_trials(table)
    assert trials.participants == ["net001", "net002", "net003"]
    assert (
        trials.table.groupby("participant").block.unique().map(list).tolist()
        == [[*range(1, 9)]] * 3
    )
    source = table.iloc[trials.source_rows]
    for ours, theirs in {"choice": "choice", "trial": "trial", "yoked_block": "block"}.items():
        assert trials.table[ours].tolist() == source[theirs].tolist()
    assert np.array_equal(trials.arrays.first, source.trial == 1)
    assert wf.read_trials(trials.table).table.equals(trials.table)
    assert sorted(by_play(trials).participants) == sorted(table.participant.unique())


@pytest.mark.parametrize("spelled", [str.upper, lambda name: name.replace("_", " ").title()])
def test_the_headers_may_be_spelled_in_any_way(spelled):
    table = yoked(3).rename(columns={name: spelled(name) for name in ("agent", "yoked_to")})
    assert wf.read_trials(table).table.equals(wf.read_trials(yoked(3)).table)


def test_other_tables_stay_as_they_are():
    assert len(wf.read_trials(yoked(3).drop(columns="yoked_to")).participants) == 12
    assert wf.read_trials(yoked(9, 9)).participants[0].startswith("net001-")
    alone = wf.read_trials(yoked(1), columns={"participant": "yoked_to"})
    assert len(alone.participants) == 12


def test_an_ordinary_fit_and_its_verdict_count_agents():
    fits = wf.fit(yoked(2), "exact")
    assert fits.summary().n_trials.tolist() == [240, 240]
    assert wf.fit(yoked(2, 4)).verdict.table.n.tolist() == [2]


def earlier_fits(table):
    """As a release that took each play for a participant made them."""
    trials = by_play(wf.read_trials(table))
    return fit_setups(trials, set_up(trials, "exact", wf.Priors(), None), FitSettings())


def test_a_population_counts_agents_in_earlier_fits_too():
    fits = earlier_fits(yoked(3))
    assert len(fits.each) == 12
    sample = wf.population.model(fits).approximation.sample
    assert [(fit.participant, fit.n_trials) for _, fit in sample.members] == [
        (f"net00{number}", 160) for number in (1, 2, 3)
    ]


@pytest.mark.parametrize("fitted", [earlier_fits, lambda table: wf.fit(table, "exact")])
def test_one_agent_is_not_contrasted_with_another(fitted):
    with pytest.raises(wf.WeberfitError, match="'a' is one agent"):
        wf.population.fit({"a": fitted(yoked(1, 4)), "b": fitted(yoked(1, 4, seed=1))})
