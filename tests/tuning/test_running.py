"""What a step that failed says about its cause."""

import sys

import pytest

from sizeguard.tuning.running import StepError, run


@pytest.mark.slow
def test_tests_that_cannot_be_collected_are_told_by_their_exception(tmp_path):
    (tmp_path / "test_x.py").write_text("import helper_of_x\n")
    with pytest.raises(StepError) as caught:
        run("--test", [sys.executable, "-m", "pytest", "-q"], tmp_path / "log", cwd=tmp_path)
    assert str(caught.value) == "--test failed: ModuleNotFoundError: No module named 'helper_of_x'"
