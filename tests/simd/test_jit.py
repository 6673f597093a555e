import os
import subprocess
import sys

SCRIPT = """
import numpy as np
from bowdist.pairwise import _minima_of_one as kernel
kernel(np.ones(3, "f4"), np.ones((2, 3), "f4"))
print(len(kernel.stats.cache_misses))
"""


def test_processes_that_start_together_compile_a_kernel_once(tmp_path):
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", SCRIPT], **options) for _ in range(3)]
    assert sorted(int(it.communicate()[0]) for it in processes) == [0, 0, 1]
