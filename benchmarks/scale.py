"""`weberfit fit` on big simulated studies (2 x 72 trials): growth and cores.

`scale:cores` times only 198 people on one core and on two, and `scale:growth` only the rest.
"""

import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.command import MODELS, run, show


@contextmanager
def study(people, models=MODELS):
    """Yield a folder, and a function that fits that many people into one of its subfolders."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = folder / "simulated.csv"
        run("simulate", "--participants", people, "--out", data)
        yield folder, lambda out, *more: run("fit", data, *models, "--out", folder / out, *more)


def seconds_to_open(page):
    """Until Chromium has loaded the page and drawn it."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - start


def growth(people):
    with study(people) as (folder, fit):
        found = fit("results")
        show(f"{people:,} people, {1000 * found[1] / people:.1f} CPU-ms each", found)
        show("  again, all found done", fit("results"))
        size = sum(file.stat().st_size for file in folder.glob("results/**/*"))
        page = folder / "results" / "report.html"
        print(f"  folder {size / 2**20:.0f} MiB, report {page.stat().st_size / 2**20:.1f} MiB")
        if shutil.which("chromium"):
            print(f"  the report opens in {seconds_to_open(page):.2f} s")


def cores(people, models=MODELS, runs=1):
    """The best of so many runs, taken in turn."""
    with study(people, models) as (_, fit):
        found = [[fit(f"{n} {turn}", "--jobs", n) for n in (1, 2)] for turn in range(runs)]
    label = f"{people:,} people, {'three models' if models else 'default'}"
    one, two = (show(f"{label}, --jobs {n + 1}", min(own[n] for own in found)) for n in (0, 1))
    print(f"  two cores give {one / two:.2f}x one")


def fitting_alone(people):
    """`wf.fit` with `keep`, once the libraries and kernels are loaded: the best of three."""
    import weberfit as wf

    trials, seconds = wf.simulate(participants=people).trials, {1: [], 2: []}
    wf.fit(wf.simulate(participants=2).trials, MODELS[1])
    for jobs in (1, 2) * 3:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            wf.fit(trials, MODELS[1], jobs=jobs, keep=folder)
            seconds[jobs].append(time.perf_counter() - start)
    one, two = map(min, seconds.values())
    print(f"{people:,} people, wf.fit alone: {one:.2f} s and {two:.2f} s, {one / two:.2f}x")


def main(*parts):
    with study(24, ()) as (_, fit):  # enough people for a verdict
        fit("compiled")
    if "cores" in parts or not parts:
        cores(198, runs=2)
        cores(198, ())
    if "growth" in parts or not parts:
        cores(2000)
        for people in 1000, 10_000:
            growth(people)
        fitting_alone(198)  # last, since a child's peak memory starts from its parent's
