"""All that a release offered stays. Lines are added to its list, and never taken out."""

import importlib
import inspect
import pkgutil

from support import interface
from support.paths import ROOT

import sizeguard
from sizeguard.inputs.debug_files import DebugFiles

RELEASED = (ROOT / "tests" / "data" / "released-interface.txt").read_text().splitlines()


def missing():
    return sorted(set(RELEASED) - set(interface.facts()))


def test_every_released_name_argument_field_flag_and_schema_is_still_there():
    assert missing() == []


def test_a_removed_name_is_noticed(monkeypatch):
    monkeypatch.setattr(sizeguard, "__all__", set(sizeguard.__all__) - {"to_json"})
    assert "to_json" in missing()


def test_debug_files_has_a_public_name_too():
    assert sizeguard.DebugFiles is DebugFiles


def test_no_module_hides_a_public_function_of_the_same_name():
    """Importing a module sets an attribute of its package, which would replace the function."""
    for module in pkgutil.iter_modules(sizeguard.__path__):
        if module.name != "__main__":
            importlib.import_module(f"sizeguard.{module.name}")
    for name in ("advise", "check", "diff", "measure", "steps"):
        assert inspect.isfunction(getattr(sizeguard, name)), name
