import shutil
import subprocess
import sys

from tests.support import ROOT


def test_a_kernel_is_compiled_again_when_a_file_that_it_inlines_changes(tmp_path):
    package = tmp_path / "kernels"
    package.mkdir()
    shutil.copy(ROOT / "seqflock" / "kernels" / "__init__.py", package)
    (package / "outer.py").write_text(
        "from . import kernel\nfrom .inner import part\n@kernel\ndef whole(): return part()"
    )

    def outcome(value):
        (package / "inner.py").write_text(f"from . import inlined\n@inlined\ndef part(): return {value}")
        script = "from kernels.outer import whole; print(whole(), len(whole.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path, text=True).split()

    assert [outcome(1), outcome(1), outcome(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
