import pytest

from sizeguard.budgets import load_budgets


@pytest.fixture
def load(tmp_path, monkeypatch):
    """`load(text)` saves a budget file and reads it back."""
    monkeypatch.chdir(tmp_path)

    def load(text):
        (tmp_path / "budgets.toml").write_text(text, encoding="utf-8")
        return load_budgets()

    return load


@pytest.fixture
def one_budget(load):
    """`one_budget(*lines)` is a file with the budget "b", whose lines start at line 3."""
    return lambda *lines: load("\n".join(["[[budget]]", 'name = "b"', *lines]))
