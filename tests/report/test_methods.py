from dataclasses import replace

import weberfit as wf
from tests import made_up
from tests.analysis import bandits
from weberfit.fitting.setups import set_up
from weberfit.report import methods
from weberfit.simulators.models.family import NOISES, OPTIONS


def paragraph(trials):
    return methods.section(replace(made_up.fits(), trials=trials)).blocks[0]


def test_two_arms_are_a_logistic_choice_with_nothing_on_offers_or_transfer():
    text = paragraph(wf.simulate(participants=1, trials=5, feedback="complete").trials)
    assert "There were 2 arms. " in text
    assert "logistic function" in text
    assert "reward was shown" in text
    assert not any(words in text for words in ("on offer", "transfer", "1 minus"))


def test_pairs_with_transfer_are_described():
    text = paragraph(bandits.selection(1))
    assert "There were 6 arms, of which 2 were on offer at a time." in text
    assert "softmax function of the values of the arms on offer" in text
    assert "Choices without feedback" in text
    assert "not on offer learned nothing" in text
    assert "reward was shown" not in text


def test_every_part_of_a_models_name_has_its_meaning():
    assert methods.PARTS.keys() >= {*NOISES, *OPTIONS}


def test_a_slope_is_told_from_a_parameter_with_levels():
    table = made_up.trials().table
    trials = wf.read_trials(table.assign(pupil=table.index / 7))
    (setup,) = set_up(trials, ["weber+kernel+zeta~pupil+alpha~phase"])
    fits = replace(made_up.fits(), trials=trials, setups={setup.name: setup})
    text, cited = methods.section(fits).blocks
    assert "could differ: alpha by phase." in text
    assert "moved by zeta:pupil for each SD of pupil within the participant" in text
    assert any(reference.startswith("Wilson RC") for reference in cited.items)
