"""All that `weberfit fit` writes: tables, draws and the report."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from weberfit.analysis.checks.bias_variance import FILES as REPEATS_FILES
from weberfit.datasets.trials import Trials
from weberfit.datasets.wording import counted
from weberfit.fitting.fits import Fits
from weberfit.fitting.saving import FILES, KIND, study_of
from weberfit.report import methods
from weberfit.report.cautions import at_chance, cautions, is_simulated
from weberfit.report.comparison_sections import (
    FOLLOW_UP_FILES,
    FollowUp,
    follow_up_sections,
    follow_up_tables,
)
from weberfit.report.extras import EXTRAS, Extra
from weberfit.report.page import Block, Caution, Page, Section, Verbatim
from weberfit.report.repeats import repeats_extra
from weberfit.report.verdicts import verdicts, weber_table
from weberfit.runtime.errors import InterruptedRun, WeberfitError
from weberfit.runtime.files.store import Content, PathLike, check_folder
from weberfit.runtime.jobs.runner import Runner


def write_results(
    fits: Fits,
    folder: PathLike,
    *,
    report: bool = True,
    trajectories: bool = False,
    checks: bool = False,
    performance: bool = False,
    using: Any = None,
    other_priors: bool = False,
    overwrite: bool = False,
    jobs: int | None = None,
    executor: Any = None,
    keep: PathLike | None = None,
) -> Section:
    """Write what `Fits.save` does, the further tables and `report.html`: all of it, or none.

    Returns the report's opening, which prints as a short summary.

    Args:
        report: Whether to write the page.
        trajectories: Add trial-by-trial values, and the share of choices that noise accounts for.
        checks: Add posterior predictive checks, and the scores of held-out blocks.
        performance: Add performance by decile of the Weber fraction.
        using: The fitted model for those three, in place of the best-supported one.
        other_priors: Fit again under the other preset, to see whether the verdict holds.
        overwrite: Replace another study's results, if the folder holds any.
        jobs, executor, keep: As in `fit`, for the work that those four take.
    """
    runner = Runner.of(jobs, executor, keep)
    wanted = {"trajectories": trajectories, "checks": checks, "performance": performance}
    check_results_folder(folder, fits.trials, report, overwrite, **wanted)
    found = _follow_ups(fits, fits.with_priors(jobs=runner) if other_priors else None)
    tables = {"behaviour.csv": fits.trials.behaviour(fits.settings.by)}
    if found:
        tables |= follow_up_tables(found)
    extras, problems = repeats_extra(fits, runner), []
    tables |= extras[0].tables if extras else {}
    for name in filter(wanted.get, wanted):
        try:
            extras.append(EXTRAS[name][0](fits, using, runner))
            tables |= extras[-1].tables
        except InterruptedRun:
            raise
        except WeberfitError as error:  # which must not cost the user their fits
            problems.append(Caution(f"The {name} had to be left out. {error}"))
    opening = Section("Verdict", [*_opening(fits, found), *problems])
    files = dict[str, Content](tables)
    if report:
        files["report.html"] = _page(fits, opening, found, extras).write
    fits.save(folder, files, overwrite)
    return Section(opening.title, [*opening.blocks, *(Verbatim(extra.summary) for extra in extras)])


def check_results_folder(
    folder: PathLike, trials: Trials, report: bool, overwrite: bool, **extras: bool
) -> None:
    """Refuse, before any fitting, a folder where `write_results` could not write."""
    names = [*FILES, *FOLLOW_UP_FILES, *REPEATS_FILES, "behaviour.csv", *["report.html"] * report]
    names += [file for name, wanted in extras.items() if wanted for file in EXTRAS[name][1]]
    check_folder(folder, KIND, names, study_of(trials), overwrite)


def _follow_ups(fits: Fits, other: Fits | None) -> dict[str, FollowUp]:
    """The comparisons to ask more of, the one behind the verdict first."""
    if len(fits.models) < 2:
        return {}
    paired, preset = fits.compare().paired, other.settings.preset if other else ""
    about = partial(FollowUp, paired=paired, seed=fits.settings.seed, preset=preset)
    found = {"models": about(fits.compare(), other=other.compare() if other else None)}
    if fits.rivals is None:
        return found
    again = other.rivals.families if other and other.rivals else None
    return {"rivals": about(fits.rivals.families, other=again, members=fits.rivals.models), **found}


def _opening(fits: Fits, found: Mapping[str, FollowUp]) -> list[Block]:
    blocks = verdicts(fits)
    if is_simulated(fits.trials):
        blocks.append(Caution("These data are simulated. They say nothing about real people."))
    if table := weber_table(fits):
        blocks.append(table)
    blocks += map(Caution, cautions(fits))
    anyone, text = at_chance(fits)
    blocks.append(Caution(text) if anyone else text)
    if found:
        main = next(iter(found.values()))
        findings = main.sensitivity_in_words()
        blocks += [block for block in findings if main.other or type(block) is Caution]
    return blocks


def _page(
    fits: Fits, opening: Section, found: Mapping[str, FollowUp], extras: Sequence[Extra]
) -> Page:
    # It brings in matplotlib, which a run without a report has no use for.
    from weberfit.report import fit_sections

    trials, settings = fits.trials, fits.settings
    sections = [
        opening,
        fit_sections.rivals(fits),
        fit_sections.models(fits),
        fit_sections.evidence(fits),
        fit_sections.parameters(fits),
        fit_sections.weber_fractions(fits),
        *(extra.section() for extra in extras),
        *(follow_up_sections(found) if found else []),
        fit_sections.data(fits),
        methods.section(fits),
    ]
    people = counted(len(trials.participants), "simulated " * is_simulated(trials) + "participant")
    subtitle = (
        f"{counted(len(trials), 'trial')}{f', by {settings.by}' if settings.by else ''}; "
        f"{settings.preset} priors; precision {settings.precision:g} nat; seed {settings.seed}"
    )
    return Page(f"Learning models fitted to {people}", sections, subtitle)
