"""`weberfit fit` on big simulated studies (2 x 72 trials, three models): growth and cores."""

import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.command import run, show

MODELS = "--models", "exact,white,weber"


@contextmanager
def study(people):
    """Yield a folder, and a function that fits that many people into one of its subfolders."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = folder / "simulated.csv"
        run("simulate", "--participants", people, "--out", data)
        yield folder, lambda out, *more: run("fit", data, *MODELS, "--out", folder / out, *more)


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


def cores(people):
    with study(people) as (_, fit):
        one, two = (
            show(f"{people:,} people, --jobs {n}", fit(f"{n}", "--jobs", n)) for n in (1, 2)
        )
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


def main():
    with study(2) as (_, fit):
        fit("compiled")
    for people in 198, 2000:
        cores(people)
    for people in 1000, 10_000:
        growth(people)
    fitting_alone(198)  # last, since a child's peak memory starts from its parent's
