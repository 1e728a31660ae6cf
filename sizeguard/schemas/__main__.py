"""`python -m sizeguard.schemas` writes the schemas again from the types that they describe."""

import json
from pathlib import Path

import msgspec

from sizeguard.analysis.advice.result import AdviceResult
from sizeguard.analysis.compare.result import Diff
from sizeguard.analysis.steps import Steps
from sizeguard.analysis.why.result import Why
from sizeguard.budgets.checking.result import CheckResult
from sizeguard.history.export import History
from sizeguard.shrinking.result import ShrinkResult
from sizeguard.snapshot.model import Snapshot
from sizeguard.tuning.result import TuneResult

DOCUMENTS = {
    "report": Snapshot,
    "check": CheckResult,
    "advise": AdviceResult,
    "history": History,
    "diff": Diff,
    "shrink": ShrinkResult,
    "steps": Steps,
    "tune": TuneResult,
    "why": Why,
}


def schema_text(name: str) -> str:
    schema = msgspec.json.schema(DOCUMENTS[name])
    root = schema["$defs"][DOCUMENTS[name].__name__]
    root["required"] = ["schema", *root["required"]]
    header = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"sizeguard {name}",
    }
    return json.dumps(header | schema, indent=1) + "\n"


if __name__ == "__main__":
    for document in DOCUMENTS:
        Path(__file__).with_name(f"{document}.json").write_text(schema_text(document), "utf-8")
