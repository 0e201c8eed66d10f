"""The examples in the README and the docs."""

import os
import re
import subprocess
import sys

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What would run until Ctrl-C stops at the end of its topic.
TO_THE_END = """seqflock() {
    case $1 in run) set -- "$@" --bounded ;; watch) set -- "$@" --no-follow ;; esac
    command seqflock "$@"
}"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_script(script, folder):
    environment = os.environ | {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])}
    command = ["bash", "-euo", "pipefail", "-c", f"{TO_THE_END}\n{script}"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout
