"""`check --junit`"""

from xml.etree import ElementTree

import pytest
from support.paths import DEMO_BUDGETS, DEMO_WHEEL

BUDGETS = r"""
[[budget]]
name = "<a> & \"]]>\u0001\uffff"
binary = "libsample.so"
max.file_size = 100
max.exports = 1000
max_growth.text_size = "1%"
"""


@pytest.fixture
def junit(sizeguard, tmp_path):
    def run(budgets, *paths):
        (tmp_path / "budgets.toml").write_text(budgets)
        result = sizeguard("check", *paths, "--junit", "size.xml", cwd=tmp_path)
        return result.code, ElementTree.parse(tmp_path / "size.xml").getroot()

    return run


def test_each_finding_is_a_case_whatever_its_name(junit):
    code, root = junit(BUDGETS, DEMO_WHEEL)
    assert code == 1
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("3101")
    assert root.find("testsuite").get("name") == r'<a> & "]]>\x01\uffff'
    assert "its largest part is m (" in root.find(".//failure").get("message")


def test_an_unreadable_input_is_an_error_beside_the_passes(junit):
    code, root = junit(DEMO_BUDGETS.read_text(), DEMO_WHEEL, "absent.whl")
    assert code == 2
    assert any("absent.whl" in error.text for error in root.iter("error"))


def test_a_bad_budget_file_replaces_an_earlier_pass(junit):
    code, root = junit(DEMO_BUDGETS.read_text(), DEMO_WHEEL)
    assert (code, root.get("errors"), root.get("failures")) == (0, "0", "0")
    code, root = junit("[[budget", DEMO_WHEEL)
    assert (code, root.get("tests"), root.get("errors")) == (2, "1", "1")
