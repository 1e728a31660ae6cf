"""The Python API is what docs/api.md says it is."""

import inspect
import pkgutil
import re

import pytest
from support.paths import ROOT

import sizeguard

PAGE = (ROOT / "docs" / "api.md").read_text("utf-8")
SIGNATURES = dict(re.findall(r"(?m)^\| `(\w+)\((.*?)\)` \|", PAGE))


def test_every_public_function_has_its_signature_in_the_docs():
    functions = {name for name in sizeguard.__all__ if inspect.isfunction(getattr(sizeguard, name))}
    assert set(SIGNATURES) == {*functions, "DebugFiles"}


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_function_takes_the_arguments_that_the_docs_show(name):
    positional, _, keywords = re.sub(r"=\w+", "", SIGNATURES[name]).partition(", *, ")
    parameters = inspect.signature(getattr(sizeguard, name)).parameters.values()
    optional = [p.name for p in parameters if p.kind == p.KEYWORD_ONLY and p.default is not p.empty]
    assert [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD] == positional.split(
        ", "
    )
    assert sorted(optional) == sorted(re.findall(r"\w+", keywords))
    assert len(parameters) == len(positional.split(", ")) + len(optional)


def test_every_type_that_the_docs_name_can_be_imported():
    named = set(re.findall(r"`([A-Z][a-z]\w+)`", PAGE)) - {"None"}
    assert {"Snapshot", "InputError"} <= named <= set(sizeguard.__all__)
    assert all(inspect.isclass(getattr(sizeguard, name)) for name in named)


def test_no_module_hides_a_public_function_of_the_same_name():
    """Importing a module sets an attribute of its package, which would replace the function."""
    modules = {module.name for module in pkgutil.iter_modules(sizeguard.__path__)}
    assert modules & set(sizeguard.__all__) == set()
