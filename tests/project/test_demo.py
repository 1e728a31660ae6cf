"""`make demo` fits one screen."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.paths import ROOT

pytestmark = pytest.mark.slow


def test_the_demo_explains_advises_and_checks_on_one_screen():
    installed = ["--assume-old=.venv/.installed", f"BIN={Path(sys.executable).parent}"]
    command = ["make", "--no-print-directory", *installed, "demo"]
    out = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
    assert len(out.splitlines()) <= 45
    assert "/sizeguard " not in out
    for point in ("+10,608 bytes", "test-files: saves", "PASS: 10 checks"):
        assert point in out
