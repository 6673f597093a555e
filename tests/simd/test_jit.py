import os
import subprocess
import sys

SCRIPT = """
import numpy as np
from bowdist.pairwise import _minima_of_one as kernel
kernel(np.ones(3, "f4"), np.ones((2, 3), "f4"))
print(len(kernel.stats.cache_misses))
"""
FOLLOWING = """
from constants import VALUE
from bowdist.simd.jit import kernel
print(kernel(lambda: VALUE)())
"""


def test_processes_that_start_together_compile_a_kernel_once(tmp_path):
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", SCRIPT], **options) for _ in range(3)]
    assert sorted(int(it.communicate()[0]) for it in processes) == [0, 0, 1]


def test_a_kernel_follows_a_constant_that_it_imports(tmp_path):
    (tmp_path / "script.py").write_text(FOLLOWING)
    for value in (1, 22):
        (tmp_path / "constants.py").write_text(f"VALUE = {value}")
        assert int(subprocess.check_output([sys.executable, tmp_path / "script.py"])) == value


def test_a_kernel_follows_a_kernel_that_it_imports(tmp_path):
    script = FOLLOWING.replace("lambda: VALUE", "lambda: VALUE()")
    (tmp_path / "script.py").write_text(script)
    for value in (1, 22):
        source = f"from bowdist.simd.jit import kernel\nVALUE = kernel(lambda: {value})"
        (tmp_path / "constants.py").write_text(source)
        assert int(subprocess.check_output([sys.executable, tmp_path / "script.py"])) == value
