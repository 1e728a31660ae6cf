from importlib.resources import files

import jsonschema
import pytest
from support.schemas import validate

from sizeguard.schemas.__main__ import DOCUMENTS, schema_text


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_published_schema_is_current(name):
    """If this fails, run `python -m sizeguard.schemas`."""
    assert (files("sizeguard.schemas") / f"{name}.json").read_text() == schema_text(name)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_schema_refuses_an_empty_document(name):
    with pytest.raises(jsonschema.ValidationError):
        validate({}, name)
