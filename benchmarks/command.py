"""`weberfit fit` as users run it, on a simulated cohort of the paper's size (198 x 144).

`command:cold` times only the first runs on a machine, and `command:warm` only the others.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODELS = "--models", "exact,white,weber"


def run(*arguments, **environment):
    """A fresh process's wall-clock seconds, CPU seconds and peak memory in MiB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "weberfit", *map(str, arguments)]
    # An installation has its modules' bytecode.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    child = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit


def show(label, found):
    print("{:44} {:6.2f} s {:6.2f} CPU-s {:5.0f} MiB".format(label, *found), flush=True)
    return found[0]


def cold(folder):
    """Each first run has an empty cache, and is followed by the same command with a full one."""
    paper, small, arms = (folder / f"{name}.csv" for name in ("paper", "small", "arms"))
    cache = {"WEBERFIT_CACHE": str(folder / "simulating")}
    run("simulate", "--out", paper, **cache)
    run("simulate", "--participants", 30, "--out", small, **cache)
    run("simulate", "--participants", 30, "--arms", 4, "--out", arms, **cache)
    for number, (label, *options) in enumerate(
        [
            ("198 people, three models", paper, *MODELS),
            ("30 people, default with the verdict", small),
            ("30 people, weber, --trajectories", small, "--models", "weber", "--trajectories"),
            ("30 people, weber, four arms", arms, "--models", "weber"),
        ]
    ):
        cache = {"WEBERFIT_CACHE": str(folder / f"cache {number}")}
        first, again = (
            run("fit", *options, "--out", folder / f"{out} {number}", **cache)
            for out in ("first", "again")
        )
        show(f"{label}, cold", first)
        show("  warm", again)
        print(f"  compiling adds {first[0] - again[0]:.1f} s, {first[1] - again[1]:.1f} CPU-s")


def warm(folder):
    run("simulate", "--out", data := folder / "simulated.csv")

    def fit(out, *options):
        return run("fit", data, "--out", folder / out, *options)

    fit("compiled")
    show("--help, best of 5", min(run("--help") for _ in range(5)))
    three = show("three models", fit("warm", *MODELS))
    show("three models, --no-report", fit("plain", *MODELS, "--no-report"))
    show("three models, all found done", fit("warm", *MODELS))
    rivals = show("with the rivals, --no-verdict", fit("rivals", "--no-verdict"))
    default = show("default, with the rivals and the verdict", fit("default"))
    show("compare, on those", run("compare", folder / "default", "--out", folder / "compared"))
    print(
        f"The rivals make it {rivals / three:.2f}x, and the verdict makes that "
        f"{default / rivals:.2f}x."
    )


def main(*parts):
    for part in parts or ("cold", "warm"):
        with tempfile.TemporaryDirectory() as name:
            {"cold": cold, "warm": warm}[part](Path(name))
