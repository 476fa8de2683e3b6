"""A methods paragraph for a paper, from the settings that were really used."""

import re

import numpy as np

from weberfit.datasets.trials import Trials
from weberfit.datasets.wording import counted
from weberfit.fitting.comparison.rivals import weber_version
from weberfit.fitting.comparison.support import noisy_models
from weberfit.fitting.evidence.estimate import EFFECTIVE_DRAWS
from weberfit.fitting.evidence.long_data import LONG_EFFECTIVE_DRAWS
from weberfit.fitting.evidence.precision import LONG_TRIALS, precision_for
from weberfit.fitting.fits import Fits
from weberfit.fitting.setups import Setup
from weberfit.fitting.status import Outcome
from weberfit.fitting.verdict.decision import (
    FEWEST_CHOICES,
    FEWEST_PEOPLE,
    MISFIT_ZETA,
    NEGLIGIBLE_LEAD,
)
from weberfit.fitting.verdict.learning import FAINT_ZETA
from weberfit.report.cautions import is_simulated
from weberfit.report.page import Bullets, Section
from weberfit.report.verdicts import series

PARTS = {
    "exact": "no learning noise",
    "white": "Gaussian noise of constant SD sigma on each update",
    "weber": "Gaussian noise on each update, whose SD is zeta times the absolute prediction error",
    "mixed": "the sum of white and Weber noise",
    "decay": "an unseen arm's value moves towards 0.5",
    "frozen": "an unseen arm is not updated",
    "two-rates": "an unchosen arm has its own learning rate",
    "asymmetric": "negative prediction errors have their own learning rate",
    "kalman": "a Kalman gain sets the learning rate",
    "repeat": "a bias towards an arm that was chosen when it was last on offer",
    "lapse": "some choices are drawn evenly from the arms on offer",
    "argmax": "the highest value is always chosen",
    "kernel": "a bias, of weight repeat, towards a trace of past choices that moves at the rate "
    "alpha_kernel (Wilson & Collins, 2019)",
    "bonus": "an arm's log weight gains bonus times its uncertainty, which is its Kalman SD or "
    "else the log of 1 plus the trials since its outcome was last seen (Daw et al., 2006)",
    "pearce-hall": "an arm's learning rate is alpha times its associability, which follows its "
    "absolute prediction errors at the rate eta (Li et al., 2011)",
    "relative": "outcomes are judged against the mean outcome of their offer, which is learned at "
    "the rate alpha_context (after Palminteri et al., 2015)",
    "start": "the value at which arms start is a parameter",
    "carry": "arms start a later block the share carry of the way from the start value to their "
    "last values",
    "forget": "arms that are not on offer decay to the start value at the rate alpha_forget",
}
_UNNAMED_BASES = {
    "built-in fading": "a rule in which unseen values fade without noise, to a level of their own",
    "built-in utility": "the paper's rule on an S-shaped utility of the rewards",
    "built-in surprise": "the paper's rule with faster learning from and after large errors",
    "built-in trend": "the paper's rule with choices that extrapolate the last prediction error",
    "built-in adapting": "a rule that judges rewards partly by the range of those of their offer",
}
_REFERENCES = {
    "Daw et al., 2006": "Daw ND, O'Doherty JP, Dayan P, Seymour B, Dolan RJ (2006). Cortical "
    "substrates for exploratory decisions in humans. Nature 441, 876-879.",
    "Findling et al., 2019": "Findling C, Skvortsova V, Dromnelle R, Palminteri S, Wyart V (2019). "
    "Computational noise in reward-guided learning drives behavioral variability in volatile "
    "environments. Nature Neuroscience 22, 2066-2077.",
    "Findling & Wyart, 2024": "Findling C, Wyart V (2024). Computation noise promotes zero-shot "
    "adaptation to uncertainty during decision-making in artificial neural networks. Science "
    "Advances 10, eadl3931. doi:10.1126/sciadv.adl3931",
    "Li et al., 2011": "Li J, Schiller D, Schoenbaum G, Phelps EA, Daw ND (2011). Differential "
    "roles of human striatum and amygdala in associative learning. Nature Neuroscience 14, "
    "1250-1252.",
    "Palminteri et al., 2015": "Palminteri S, Khamassi M, Joffily M, Coricelli G (2015). "
    "Contextual modulation of value signals in reward and punishment learning. Nature "
    "Communications 6, 8096.",
    "Penny et al., 2010": "Penny WD, Stephan KE, Daunizeau J, Rosa MJ, Friston KJ, Schofield TM, "
    "Leff AP (2010). Comparing families of dynamic causal models. PLoS Computational Biology 6, "
    "e1000709.",
    "Rigoux et al., 2014": "Rigoux L, Stephan KE, Friston KJ, Daunizeau J (2014). Bayesian model "
    "selection for group studies - revisited. NeuroImage 84, 971-985.",
    "Stephan et al., 2009": "Stephan KE, Penny WD, Daunizeau J, Moran RJ, Friston KJ (2009). "
    "Bayesian model selection for group studies. NeuroImage 46, 1004-1017.",
    "Tran et al., 2013": "Tran M-N, Scharth M, Pitt MK, Kohn R (2013). Importance sampling squared "
    "for Bayesian inference in latent variable models. arXiv:1309.3339.",
    "Wilson & Collins, 2019": "Wilson RC, Collins AGE (2019). Ten simple rules for the "
    "computational modeling of behavioral data. eLife 8, e49547.",
}


def section(fits: Fits) -> Section:
    """The paragraph, another on any verdict, and the works that they cite."""
    parts = list(filter(None, [fits, fits.rival_fits]))
    setups = [setup for part in parts for setup in part.setups.values()]
    steps = [_data(fits), _task(fits.trials), _models(fits, setups), _priors(setups)]
    text = " ".join([*steps, _fitting(parts), _comparison(fits)]).strip()
    cited = [reference for short, reference in _REFERENCES.items() if short in text]
    return Section("Methods", [text, *_verdict(fits), Bullets(cited)])


def base_in_words(fits: Fits, base: str) -> str:
    """The model under a verdict's correction. Some are not among the named ones."""
    return base if base in fits.setups else _UNNAMED_BASES.get(base, base)


def _data(fits: Fits) -> str:
    trials, by = fits.trials, fits.settings.by
    who = counted(len(trials.participants), "simulated " * is_simulated(trials) + "participant")
    text = f"We analysed the choices of {who}"
    if trials.exclusions:
        text += f" (after excluding {len(trials.exclusions):,})"
    text += f" with weberfit {fits.versions.get('weberfit', '')}, fitting each one separately"
    return text + (f" for each value of {by}." if by else ".")


def _task(trials: Trials) -> str:
    arrays = trials.arrays
    played = arrays.choice >= 0
    sizes = np.unique(arrays.offered[played].sum(axis=1))
    text = f"There were {trials.arms} arms"
    if (sizes < trials.arms).any():
        text += (
            f", of which {sizes[0]}{f' to {sizes[-1]}' * (len(sizes) > 1)} were on offer at a time"
        )
    text += ". Rewards were mapped to the range 0 to 1."
    if (played & np.isnan(arrays.reward)).any():
        text += " Choices without feedback, as in a transfer phase, were scored but taught nothing."
    if arrays.forced.any():
        text += " Forced trials were learned from but not scored."
    if not played.all():
        text += " Missed trials were neither scored nor learned from."
    return text


def _models(fits: Fits, setups: list[Setup]) -> str:
    text = f"The {'models were' if len(fits.models) > 1 else 'model was'} {series(fits.models)}."
    for setup in setups:
        if setup.spec and setup.spec.replace(" ", "") != setup.name.replace(" ", ""):
            text += f" By {setup.name} we mean {setup.spec}."
    words = re.findall(r"(?:^|\+)\s*([\w-]+)", "+".join(setup.spec or "" for setup in setups))
    if used := {*words} & {*PARTS}:
        text += _delta_rule(fits.trials)
        meanings = "; ".join(
            f"{name}, {meaning}" for name, meaning in PARTS.items() if name in used
        )
        text += f" The parts of a model's name mean: {meanings}."
    if own := [setup.name for setup in setups if not setup.spec]:
        text += f" We defined the learning rule of {', '.join(own)} ourselves."
    varying: dict[str, None] = {}
    slopes: dict[str, tuple[str, str]] = {}
    for setup in setups:
        slopes |= {slope: (name, setup.vary[name]) for slope, name in setup.slopes.items()}
        levelled = [name for name in setup.vary if name not in setup.slopes.values()]
        varying |= {f"{name} by {setup.vary[name]}": None for name in levelled}
    if varying:
        text += f" Some parameters could differ: {', '.join(varying)}."
    for slope, (name, column) in slopes.items():
        text += (
            f" From trial to trial, {name} followed {column}: its normal score under its prior "
            f"moved by {slope} for each SD of {column} within the participant, and {name} "
            "is its value at their mean."
        )
    return text


def _delta_rule(trials: Trials) -> str:
    arrays = trials.arrays
    paid = ~np.isnan(arrays.reward)
    policy = "logistic function of the difference in value"
    if trials.arms > 2:
        policy = "softmax function of the values of the arms on offer"
    text = (
        " By default, values began each block at 0.5. They moved towards the reward by a delta "
        f"rule with learning rate alpha, and choices were a {policy}, with temperature tau "
        "(Findling et al., 2019; Findling & Wyart, 2024)."
    )
    if not arrays.complete[paid].all():
        text += (
            " By default, the value of an arm that was on offer but unseen moved towards 1 minus "
            "the reward obtained."
        )
    if arrays.complete[paid].any():
        text += " Where an unchosen arm's reward was shown, its value moved towards that."
    return text + " An arm that was not on offer learned nothing." * (not arrays.offered.all())


def _priors(setups: list[Setup]) -> str:
    uses: dict[str, dict[str, list[str]]] = {}
    for setup in setups:
        for name, prior in setup.priors.items():
            text = "fixed at " * prior.fixed + _in_words(prior.text)
            uses.setdefault(name, {}).setdefault(text, []).append(setup.name)
    listed = [
        f"{name}, {text}" + f" (in {', '.join(models)})" * (len(texts) > 1)
        for name, texts in uses.items()
        for text, models in texts.items()
    ]
    return f"The priors were: {'; '.join(listed)}."


def _in_words(prior: str) -> str:
    """scipy's uniform(a, b) runs from a to a + b, which readers would not expect."""
    if match := re.fullmatch(r"uniform\(([-+.e\d]+), ([-+.e\d]+)\)", prior):
        low, width = map(float, match.groups())
        return f"uniform from {low:.4g} to {low + width:.4g}"
    prior = re.sub(r"(?<=\d)\.0\b", "", prior).replace("expon(scale=", "exponential(mean ")
    return re.sub(r"^norm\(([-.\d]+), ([.\d]+)\)", r"normal(mean \1, SD \2)", prior)


def _fitting(parts: list[Fits]) -> str:
    each, settings = [fit for part in parts for fit in part.each], parts[0].settings
    text = "Log evidence and posteriors were estimated by adaptive importance sampling"
    if any(fit.particles for fit in each):
        text += ", with an unbiased particle filter for the noisy likelihoods (Tran et al., 2013)"
    precision = precision_for(settings.precision, max(fit.n_trials for fit in each))
    text += (
        f", until the effective sample size was at least {EFFECTIVE_DRAWS} and the Monte Carlo "
        f"error at most {precision:.2g} nat (seed {settings.seed})."
    )
    if any(fit.particles and fit.n_trials > LONG_TRIALS for fit in each):
        text += (
            f" For fits of more than {LONG_TRIALS:,} trials, the filter's log likelihoods were "
            "corrected for their bias and smoothed by Gaussian-process regression, and the "
            f"effective sample size was at least {LONG_EFFECTIVE_DRAWS}."
        )
    for outcome, fate in (Outcome.CAPPED, "stopped short of that"), (Outcome.FAILED, "failed"):
        if count := sum(fit.outcome is outcome for fit in each):
            text += f" Of {counted(len(each), 'fit')}, {count:,} {fate}."
    return text + " Estimates are posterior means, and groups are given as median [quartiles]."


def _comparison(fits: Fits) -> str:
    if len(fits.models) < 2:
        return ""
    text = (
        "Models were compared by random-effects Bayesian model selection with a flat Dirichlet "
        "prior (Stephan et al., 2009) and protected exceedance probabilities (Rigoux et al., 2014)."
    )
    if fits.rivals is None:
        return text
    rules = {
        rule: None for contest in fits.rivals.rules.contests.values() for rule in contest.models
    }
    added = dict.fromkeys(map(weber_version, fits.rivals.best_rules.values()))
    return (
        f"{text} A family of named noise-free rules ({', '.join(rules)}, as far as the feedback "
        "made them differ) was also compared with a noisy one: white, weber and the "
        f"Weber version of the group's most frequent noise-free rule ({', '.join(added)}). Both "
        "families had the same prior frequency (Penny et al., 2010), and a participant's evidence "
        "for a family was the mean over its models, weighted by their estimated frequencies among "
        "the other participants."
    )


def _verdict(fits: Fits) -> list[str]:
    if fits.verdict is None:
        return []
    findings = fits.verdict.findings.values()
    untested = (
        f"With fewer than {FEWEST_PEOPLE} participants or {FEWEST_CHOICES:,} free choices after "
        "a block's first trial, noise was not tested against a rule learned from the data, and the "
        "question was left unsettled."
    )
    if not (bases := dict.fromkeys(base_in_words(fits, own.base) for own in findings if own.base)):
        return [untested]
    text = (
        "To tell noise from misfit, we learned a rule from the data. It added to each arm's log "
        f"weight, under the best of several base models ({'; '.join(bases)}), a correction that "
        "was linear in features of the past choices and rewards, with weights shared by the group "
        "and a few of each participant's own. The rule and the population of its parameters were "
        "learned with noise and without, by a variational approximation with a moment filter, and "
        "did not depend on the preset of priors. Participants were split into two folds, and each "
        "one's log evidence was estimated under the rules of the other fold, with the particle "
        "filter where there was noise. The lead of noise is the mean difference between the two "
        "versions. The net Weber fraction is the group's mean zeta under the noisy rule learned "
        f"from everyone; above {FAINT_ZETA:g}, it was corrected for the moment filter's bias, as "
        "measured on simulated players. Its interval was extended to 0 if noise that is drawn anew "
        "for each choice fitted as well as noise that lasts. "
        "We called learning noisy if the 95% interval of the lead "
        f"was above 0 and that of the net Weber fraction above {MISFIT_ZETA:g}, noise-free if the "
        f"latter was below {MISFIT_ZETA:g} and the former not above {NEGLIGIBLE_LEAD:g} nat a "
        "participant, and otherwise unsettled. A group that did not beat chance was not judged."
    )
    if any(own.noise == "white" for own in findings):
        text += " For white noise, its SD over that of the rewards took the place of zeta."
    noisy = noisy_models(fits.each)
    if own := [name for name, setup in fits.setups.items() if not setup.spec and name not in noisy]:
        text += f" The lead was taken over {' or '.join(own)} instead, if that predicted better."
    return [text + f" {untested}" * any(not found.base for found in findings)]
