"""What we rely on inside PyTensor and PyMC. A failure here means that a release moved it."""

import inspect
import os
import subprocess
import sys
from importlib import import_module

import pytest

INTERNALS = {
    "pytensor_bridge.py": {
        "pytensor.link.numba.cache": {"CACHED_SRC_FUNCTIONS.get": []},
        "pytensor.link.numba.dispatch.basic": {
            "generate_fallback_impl": ["op", "node"],
            "numba_funcify": [],
        },
    },
    "nuts.py": {
        "pymc": {
            "NUTS.step": ["point"],
            "NUTS.stop_tuning": [],
        },
        "pymc.step_methods.hmc.base_hmc": {"BaseHMC.__init__": ["potential", "initial_point"]},
        "pymc.step_methods.arraystep": {"GradientSharedStep.__init__": ["logp_dlogp_func"]},
        "pymc.step_methods.hmc.quadpotential": {
            "QuadPotentialFullAdapt": ["initial_cov", "adaptation_window", "update_window", "rng"]
        },
    },
}

FIT = """
import os, sys
import pytensor
import weberfit as wf

def settings():
    return pytensor.config.cxx, pytensor.config.mode, pytensor.config.linker

before, fits = settings(), wf.load(sys.argv[1])
assert os.path.dirname(pytensor.config.cxx) == sys.argv[2], "PyTensor missed the compiler"
print(wf.population.fit(fits, quick=True))
wf.population.joint_model(fits)
for make in wf.population.latent_model, wf.population.particle_model:
    make(fits, fits.each[0].participant)
assert settings() == before
"""


@pytest.mark.parametrize("ours", INTERNALS)
def test_the_internals_are_where_we_expect_them(ours):
    for module, members in INTERNALS[ours].items():
        for name, arguments in members.items():
            moved = f"{module}.{name} has changed. Adapt weberfit/fitting/population/{ours}."
            try:
                member = import_module(module)
                for part in name.split("."):
                    member = getattr(member, part)
            except (ImportError, AttributeError):
                pytest.fail(moved)
            assert {*arguments} <= inspect.signature(member).parameters.keys(), moved


def test_nuts_still_reports_the_statistics_that_we_keep():
    from pymc import NUTS

    from weberfit.fitting.population.nuts import STATISTICS

    assert {*STATISTICS} <= NUTS.stats_dtypes_shapes.keys(), "Adapt population/nuts.py."


@pytest.mark.skipif(os.name == "nt", reason="the broken compiler is a shell script")
def test_a_population_never_compiles_c(dozen, tmp_path):
    """The compiler tells its version, which PyTensor asks on import, and fails at all else."""
    dozen.save(tmp_path / "fits")
    script = (
        '#!/bin/sh\ncase "$*" in -v | -dumpversion) echo 12; exit;; esac\n'
        'echo "$*" >> "$(dirname "$0")/calls"\nexit 1\n'
    )
    for name in "g++", "clang++":
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "PYTENSOR_FLAGS": f"base_compiledir={tmp_path / 'empty'}",
    }
    command = sys.executable, "-c", FIT, tmp_path / "fits", tmp_path
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "<Population: 12 participants" in done.stdout
    assert not (tmp_path / "calls").exists(), (tmp_path / "calls").read_text()
    assert not list((tmp_path / "empty").rglob("*.nbc")), "PyTensor's own cache was used"
