import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import weberfit
from weberfit.runtime.compiled.internals import keep_machine_code

KERNEL = """
from weberfit.runtime.compiled.compiling import kernel
from weberfit.constant import ANSWER

@kernel
def answer():
    return ANSWER
"""


def test_cache_notices_a_change_in_an_imported_file(tmp_path):
    package = tmp_path / "weberfit"
    shutil.copytree(Path(weberfit.__file__).parent / "runtime", package / "runtime")
    (package / "__init__.py").touch()
    (package / "uses.py").write_text(KERNEL)

    def run(answer):
        (package / "constant.py").write_text(f"ANSWER = {answer}")
        code = "from weberfit.uses import answer; print(answer(), len(answer.stats.cache_hits))"
        environment = os.environ | {"WEBERFIT_CACHE": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=environment)

    assert [run(1).split(), run(1).split(), run(2).split()] == [
        [b"1", b"0"],
        [b"1", b"1"],
        [b"2", b"0"],
    ]


def doubled(x):
    return 2 * x


def cache_hits(folder):
    """Compile and run a function as a new process would."""
    jitted = numba.njit(doubled)
    keep_machine_code(jitted, folder, [])
    assert (jitted(2), jitted(0.25)) == (4, 0.5)
    return len(jitted.stats.cache_hits)


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, other: b"",
        lambda own, other: own[: len(own) // 2],
        lambda own, other: own[:300] + bytes(200) + own[500:],
        lambda own, other: other,
    ],
    ids=["emptied", "cut short", "zeroed within", "swapped"],
)
def test_damaged_machine_code_is_compiled_again(tmp_path, damage):
    cache_hits(tmp_path)
    first, second = tmp_path.iterdir()
    first.write_bytes(damage(first.read_bytes(), second.read_bytes()))
    assert [cache_hits(tmp_path), cache_hits(tmp_path)] == [1, 2]


def test_a_cache_that_cannot_be_made_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert cache_hits(tmp_path / "file" / "kernels") == 0


def test_a_full_disk_leaves_no_machine_code_behind(tmp_path):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        assert cache_hits(tmp_path) == 0
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not list(tmp_path.iterdir())


CLOSURE = """
from weberfit.runtime.compiled.compiling import kernel

def answering(number):
    @kernel
    def answer():
        return number

    return answer
"""


def test_processes_compile_a_kernel_once_and_never_mix_up_each_others(tmp_path):
    """numba numbers its symbols in each process, so these two kernels get the same name."""
    package = tmp_path / "weberfit"
    shutil.copytree(Path(weberfit.__file__).parent / "runtime", package / "runtime")
    (package / "__init__.py").touch()
    (package / "uses.py").write_text(CLOSURE)

    def start(*numbers):
        code = (
            f"from weberfit.uses import answering; each = [*map(answering, {numbers})]; "
            "print([own() for own in each * 2], [len(own.stats.cache_hits) for own in each])"
        )
        environment = os.environ | {"WEBERFIT_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-Bc", code]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE)

    def printed(*processes):
        return sorted(process.communicate()[0].decode().strip() for process in processes)

    assert printed(start(1), start(1), start(2)) == ["[1, 1] [0]", "[1, 1] [1]", "[2, 2] [0]"]
    assert printed(start(1, 2, 3)) == ["[1, 2, 3, 1, 2, 3] [1, 1, 0]"]
