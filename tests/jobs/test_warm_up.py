import subprocess
import sys

_CALLEE = "from games.jit import kernel\n@kernel\ndef inner():\n    return {}\n"
_CALLER = "from callee import *\n@kernel\ndef outer():\n    return inner()\n"
_FORGET = """
import pathlib, sys, jobs.warm_up as warm_up
warm_up._kernel_modules = lambda: ["callee", "caller"]
warm_up._forget_other_source(stamp := pathlib.Path(sys.argv[1]))
stamp.touch()
"""


def test_new_source_is_compiled_again_and_another_machines_code_is_kept(tmp_path):
    def result(stamp):
        program = [sys.executable, "-B", "-c", f"{_FORGET}import caller; print(caller.outer())"]
        return int(subprocess.check_output([*program, stamp], cwd=tmp_path))

    (tmp_path / "caller.py").write_text(_CALLER)
    (tmp_path / "callee.py").write_text(_CALLEE.format(1))
    assert result("compiled-old.here") == 1
    (tmp_path / "callee.py").write_text(_CALLEE.format(22))
    assert result("compiled-old.there") == 1
    assert result("compiled-new.here") == 22
