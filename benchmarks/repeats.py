"""The share of bias that repeated blocks give, for players whose share is known.

The players are plain NumPy, and use none of weberfit's simulator. `repeats:planted`,
`repeats:small`, `repeats:seeds`, `repeats:wrong_rules` and `repeats:people` run one part each.
"""

import time

import numpy as np
import pandas as pd

import weberfit as wf
from benchmarks import _players_rules as rules
from benchmarks._players_games import Design, Game, drifting
from benchmarks._shared import shared_folder
from weberfit.fitting.replay import posterior_mean

SHARES = 0, 0.25, 0.5, 0.75, 1
WRONG_RULES = (
    rules.averse_kalman,
    rules.confirmation,
    rules.reference_point,
    rules.two_time_scales,
    rules.choice_kernel,
    rules.win_stay,
)


class PlayedTwice(Game):
    """The second half of the blocks repeats the first with its arms swapped."""

    def __init__(self, design, share, rng):
        super().__init__(design, rng)
        self.common_share, self.half = share, design.blocks // 2
        self.rewards = self.again(self.rewards)

    def again(self, blocks):
        first = blocks[..., : self.half, :]
        return np.concatenate([first, first[..., ::-1]], axis=-2)

    def weber(self, delta):
        common, fresh = self.rng.standard_normal((2, *self.shape))
        share = self.common_share
        return (
            self.zeta * abs(delta) * (share**0.5 * self.again(common) + (1 - share) ** 0.5 * fresh)
        )


def players(rule, share, feedback, size=(30, 16, 56), seed=0):
    """Their trial table, which under partial feedback lacks the unchosen rewards."""
    rng = np.random.default_rng([seed, round(100 * share), feedback == "partial"])
    game = PlayedTwice(Design(*size, drifting, feedback=feedback), share, rng)
    rule(game)
    return game.table().drop(columns=["reward_0", "reward_1"] * (feedback == "partial"))


def show(label, trials, models=("weber",)):
    start = time.process_time()
    # The split needs the posterior, and no precise evidence.
    fits = wf.fit(trials, models, precision=0.3, jobs=1, progress=False)
    fitted = time.process_time()
    for model in models:
        row = wf.analysis.bias_and_variance(fits, model, jobs=1).table.iloc[0]
        zeta = np.median([posterior_mean(fit, "zeta") for fit in fits.of(model)])
        print(
            f"{label:32}{model:14}zeta {zeta:.2f}; agreement {row.observed:.3f}, simulated "
            f"{row.all_variance:.3f} to {row.all_bias:.3f}; share {row.share:.2f} "
            f"± {row.share_se:.2f} [{row.share_lo:.2f}, {row.share_hi:.2f}], {row.finding}",
            flush=True,
        )
    splits = (time.process_time() - fitted) / len(models)
    return row, (fitted - start) / len(models), splits


def planted(size=(30, 16, 56)):
    weber, results = rules.with_weber(rules.rescorla_wagner), []
    for feedback in "complete", "partial":
        for share in SHARES:
            trials = players(weber, share, feedback, size)
            found, *seconds = show(f"planted {share:.2f}, {feedback}", trials)
            results.append([abs(found.share - share), *seconds])
    errors, fitting, splitting = np.array(results).T
    print(
        f"Largest error {errors.max():.2f}, mean {errors.mean():.2f}. A fit takes "
        f"{fitting.mean():.1f} CPU-s, and its split {splitting.mean():.2f}."
    )


def small():
    """An online study: many people, who each play one block twice."""
    planted((198, 2, 72))


def seeds(share=0.5, count=20):
    """The design with the largest error, many times over."""
    weber = rules.with_weber(rules.rescorla_wagner)
    studies = (players(weber, share, "partial", (198, 2, 72), seed) for seed in range(count))
    found = pd.DataFrame([show(f"seed {seed}", own)[0] for seed, own in enumerate(studies)])
    covered = (found["share_lo"] <= share) & (share <= found["share_hi"])
    print(
        f"Planted {share}: mean {found['share'].mean():.3f}, SD {found['share'].std():.3f}, mean "
        f"stated error {found['share_se'].mean():.3f}. Of {count}, "
        f"{(abs(found['share'] - share) <= 0.1).sum()} are within 0.1, and {covered.sum()} "
        "intervals hold the truth."
    )


def wrong_rules():
    for rule in rules.rescorla_wagner, *WRONG_RULES:
        show(f"noise-free {rule.__name__}", players(rule, 0, "complete"))


def people():
    trials = wf.read_trials(shared_folder() / "data" / "repeats" / "trials.csv")
    show("Findling et al. 2019", trials, ("weber", "weber+repeat"))


def main(*parts):
    for part in parts or ("planted", "small", "seeds", "wrong_rules", "people"):
        globals()[part]()
