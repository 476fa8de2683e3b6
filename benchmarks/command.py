"""`weberfit fit` as users run it, on a simulated cohort of the paper's size (198 x 144)."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(*arguments, **environment):
    """A fresh process's wall-clock seconds, CPU seconds and peak memory in MiB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "weberfit", *map(str, arguments)]
    child = subprocess.Popen(
        command, cwd=ROOT, env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit


def show(label, found):
    print("{:44} {:6.2f} s {:6.2f} CPU-s {:5.0f} MiB".format(label, *found), flush=True)
    return found[0]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data, cache = folder / "simulated.csv", {"WEBERFIT_CACHE": str(folder / "cache")}
        run("simulate", "--out", data)
        three = "--models", "exact,white,weber"

        def fit(out, *options):
            return run("fit", data, "--out", folder / out, *options, **cache)

        show("--help, best of 5", min(run("--help") for _ in range(5)))
        first = show("three models, first run (empty cache)", fit("first", *three))
        warm = show("three models", fit("warm", *three))
        show("three models, --no-report", fit("plain", *three, "--no-report"))
        show("three models, all found done", fit("warm", *three))
        rivals = show("with the rivals, --no-verdict", fit("rivals", "--no-verdict"))
        show("default, first run (compiles the verdict)", fit("compiling"))
        default = show("default, with the rivals and the verdict", fit("default"))
        show("compare, on those", run("compare", folder / "default", "--out", folder / "compared"))
    print(
        f"The first run takes {first - warm:.1f} s more. The rivals make it {rivals / warm:.2f}x, "
        f"and the verdict makes that {default / rivals:.2f}x."
    )
