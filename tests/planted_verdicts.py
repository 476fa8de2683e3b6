"""Verdicts that a test sets itself, since a real one takes a large study and some seconds."""

from dataclasses import replace

from weberfit.fitting.verdict.findings import Finding, Verdict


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
