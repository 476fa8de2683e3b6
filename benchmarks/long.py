"""How a fit's cost grows with the trials, in many blocks and in one, at the default precision."""

import numpy as np

import weberfit as wf
from benchmarks.fitting import cpu_seconds

PEOPLE = 12
SHAPES = [(2, 72), (20, 72), (1, 1440)]
LEARNERS = {
    "human-like": {},
    "slow": {"alpha": 0.08, "tau": 0.01, "zeta": 0.08},
}


def measure(parameters, blocks, trials):
    """CPU seconds a Weber fit, and the fits."""
    design = {"participants": PEOPLE, "blocks": blocks, "trials": trials}
    data, fits = wf.simulate("weber", parameters, **design).trials, []
    seconds = cpu_seconds(lambda: fits.extend(wf.fit(data, "weber", jobs=1, progress=False).each))
    return seconds / PEOPLE, fits


def main():
    measure({}, 1, 10)
    for name, parameters in LEARNERS.items():
        print(f"{PEOPLE} simulated {name} learners")
        runs = [measure(parameters, *shape) for shape in SHAPES]
        for (blocks, trials), (seconds, fits) in zip(SHAPES, runs, strict=True):
            print(
                f"  {blocks:2} x {trials:4} trials: {seconds * 1e3:4.0f} ms, "
                f"{seconds / runs[0][0]:4.1f}x; {sum(fit.status == 'ok' for fit in fits)} ok, "
                f"mean error {np.mean([fit.log_evidence_se for fit in fits]):.3f}"
            )
