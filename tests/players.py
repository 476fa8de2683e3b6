"""Simulated players who are awkward to fit, and the real ones who are. Benchmarks use them too."""

import pandas as pd

import weberfit as wf

REAL = [("online", "s094"), ("online", "s121"), ("lab", "s19"), ("binary", "s27")]


def simulated_players():
    def one(model, parameters, **design):
        return wf.simulate(model, parameters, participants=1, **design).trials

    typical = {"alpha": 0.5, "tau": 0.05, "zeta": 0.3}
    easy = one("weber", typical)
    stubborn = easy.table.assign(choice=1, reward=easy.table["reward_1"])
    return {
        "easy": easy,
        "near-greedy": one("weber", {"alpha": 0.5, "tau": 0.002, "zeta": 0.02}),
        "lapsing": one("weber+lapse", {"alpha": 0.5, "tau": 0.01, "zeta": 0.1, "lapse": 0.15}),
        "random": one("exact", {"tau": 1e6}),
        "one arm": wf.read_trials(stubborn, reward_range=(0, 100)),
        "10 trials": one("weber", typical, blocks=1, trials=10),
        "500 trials": one("weber", typical, blocks=1, trials=500),
    }


def real_player(shared, data, participant, feedback="partial"):
    trials = wf.read_trials(shared / "data" / data / "trials.csv")
    table = trials.table
    return trials.take((table["participant"] == participant) & (table["feedback"] == feedback))


def over_seeds(trials, model, seeds):
    fits = (wf.fit(trials, model, seed=seed, jobs=1, progress=False) for seed in range(seeds))
    return pd.concat([fit.summary() for fit in fits])


def against_reference(shared, data, priors="default", participants=None, jobs=None):
    """Our fits beside the reference's, with z for the evidence and shifts in posterior SDs."""
    reference = pd.read_csv(shared / "reference" / "fits.csv")
    reference = reference[(reference["data"] == data) & (reference["priors"] == priors)]
    trials = wf.read_trials(shared / "data" / data / "trials.csv")
    wanted = trials.table["participant"].isin(trials.participants[:participants])
    trials = trials.take(wanted & trials.table["feedback"].isin(reference["feedback"]))
    fits = wf.fit(trials, "exact,white,weber", by="feedback", priors=priors, jobs=jobs)
    keys = ["participant", "feedback", "model"]
    both = fits.summary().merge(reference, on=keys, suffixes=("", "_reference"))
    poor = both.groupby(keys[:2])["log_evidence_se_reference"].transform("max") > 0.1
    both = both[~poor].copy()
    both["gap"] = both["log_evidence"] - both["log_evidence_reference"]
    variance = both["log_evidence_se"] ** 2 + both["log_evidence_se_reference"].clip(0.03) ** 2
    both["z"] = both["gap"] / variance**0.5
    for name in "alpha", "tau", "sigma", "zeta":
        shift = both[f"{name}_mean"] - both[f"{name}_mean_reference"]
        both[f"{name}_shift"] = shift / both[f"{name}_sd_reference"]
    return both
