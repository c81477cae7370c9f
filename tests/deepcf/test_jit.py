import shutil
import sys

from tests.support.processes import ROOT, Shell

KERNEL = """
from deepcf.jit import kernel
from deepcf.size import SIZE

@kernel
def size():
    return SIZE

print(size(), sum(size.stats.cache_hits.values()))
"""


def test_cached_code_is_not_used_after_another_file_has_changed(tmp_path):
    package = tmp_path / "deepcf"
    shutil.copytree(ROOT / "deepcf", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "kernel.py").write_text(KERNEL)
    shell = Shell(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "volume"), PYTHONDONTWRITEBYTECODE="1")
    printed = []
    for size in (1, 1, 2):
        (package / "size.py").write_text(f"SIZE = {size}")
        printed.append(shell.run("-c", "import deepcf.kernel", program=sys.executable).stdout)
    assert printed == ["1 0\n", "1 1\n", "2 0\n"]
