"""Verdicts that a test sets itself, since a real one takes a large study and some seconds."""

from dataclasses import replace

from weberfit.fitting.verdict.findings import Finding, Verdict

LAGS = [
    [event, lag, paper / lag, learned / lag, (learned - paper) / lag]
    for event, paper, learned in [("choice", 0.0, 0.6), ("reward", 6.0, 3.0)]
    for lag in (1, 2, 3)
]
# Made-up numbers for every column; `_replace` gives the other cases.
FULL = Finding(
    verdict="noisy",
    n=40,
    lead=0.68,
    lead_se=0.1,
    zeta=0.22,
    zeta_lo=0.18,
    zeta_hi=0.262,
    base="weber+lapse",
    with_noise=True,
    gain=4.5,
    gain_se=0.5,
    closest="kernel",
    closest_gain=3.21,
    lags=LAGS,
)


def with_verdicts(fits, verdicts):
    """The same fits with these verdicts: one for all conditions, or `{condition: verdict}`.

    Each is a word such as `"noisy"`, which gets no numbers, or a whole `Finding`.
    """
    if not isinstance(verdicts, dict):
        verdicts = dict.fromkeys((fit.condition for fit in fits.each), verdicts)
    findings = {}
    for condition, own in verdicts.items():
        people = {fit.participant for fit in fits.each if fit.condition == condition}
        findings[condition] = Finding(own, len(people)) if isinstance(own, str) else own
    return replace(fits, verdict=Verdict(fits.settings.by, findings).among(fits.every_fit))
