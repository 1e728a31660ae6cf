import json
from importlib.resources import files

import jsonschema


def validate(document, name):
    """Raise unless the document follows the published schema."""
    schema = json.loads((files("sizeguard.schemas") / f"{name}.json").read_text())
    jsonschema.validate(document, schema)
