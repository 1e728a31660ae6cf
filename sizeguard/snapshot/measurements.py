"""Figures that the user brings: a list of name, unit and value, or Google Benchmark's JSON."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator

from sizeguard.errors import ContentError, InputError
from sizeguard.snapshot.model import Measurement
from sizeguard.system.text import NOT_UNICODE, SAVE_AS_UTF8, STRAY, read_text, without_strays

_SHAPE = 'write a JSON list, as [{"name": "parse_ms", "unit": "ms", "value": 1.5}]'
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_STRAY_IN_NAME = re.compile(
    rf'(?i)"\s*(?:run_|time_)?(name|unit)\s*"\s*:\s*"(?:[^"\\]|\\.)*?{STRAY.pattern}'
)


def load_measurements(path: str | os.PathLike[str]) -> dict[str, Measurement]:
    """Raise InputError for a file that does not give each name one finite value."""
    try:
        return parse_measurements(read_text(path))
    except ContentError as error:
        raise error.about(os.fspath(path)) from None


def parse_measurements(text: str) -> dict[str, Measurement]:
    document = _decode(text)
    if isinstance(document, dict) and "benchmarks" in document:
        pairs = list(_google_benchmark(_entries(document["benchmarks"])))
    else:
        # PowerShell writes a list of one as the object alone.
        entries = _entries([document] if isinstance(document, dict) else document)
        pairs = [_plain(entry, number) for number, entry in enumerate(entries, 1)]
    measurements: dict[str, Measurement] = {}
    for name, measurement in pairs:
        if measurements.setdefault(name, measurement) != measurement:
            raise ContentError(f"gives {name} twice", "give each figure its own name")
    if not measurements:
        raise ContentError("holds no measurements", "check that the benchmark ran")
    return measurements


def merge_measurements(paths: Iterable[str | os.PathLike[str]]) -> dict[str, Measurement]:
    """Raise InputError if two files disagree about a name: either could be the one meant."""
    merged: dict[str, Measurement] = {}
    sources: dict[str, str] = {}
    for path in (os.fspath(item) for item in paths):
        for name, measurement in load_measurements(path).items():
            source = sources.setdefault(name, path)
            if merged.setdefault(name, measurement) != measurement:
                raise InputError(
                    f"{source} and {path} both give {name}", "give each figure its own name"
                )
    return merged


def _decode(text: str) -> object:
    if found := _STRAY_IN_NAME.search(text):
        line = text.count("\n", 0, found.end()) + 1
        raise ContentError(f"has a {found[1]} on line {line} that {NOT_UNICODE}", SAVE_AS_UTF8)
    try:
        return json.loads(without_strays(text))
    except (ValueError, RecursionError) as error:
        raise ContentError(f"is not valid JSON: {error}", _SHAPE) from None


def _entries(value: object) -> list[dict[str, object]]:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise ContentError("is not a list of measurements", _SHAPE)
    return [{key.strip().lower(): item for key, item in entry.items()} for entry in value]


def _plain(entry: dict[str, object], number: int) -> tuple[str, Measurement]:
    name = _text(entry.get("name"))
    if not name:
        raise ContentError(f"has no name in entry {number}", _SHAPE)
    return name, Measurement(_number(entry.get("value"), name), _text(entry.get("unit")))


def _google_benchmark(entries: list[dict[str, object]]) -> Iterator[tuple[str, Measurement]]:
    """Each benchmark's real time; of several repetitions, the median."""
    from statistics import median

    runs: dict[str, list[dict[str, object]]] = {}
    for entry in entries:
        name = _text(entry.get("run_name") or entry.get("name"))
        if entry.get("error_occurred"):
            raise ContentError(f"says that {name} failed: {entry.get('error_message')}")
        if name and not entry.get("skipped") and entry.get("aggregate_name") in (None, "median"):
            runs.setdefault(name, []).append(entry)
    for name, repetitions in runs.items():
        chosen = [entry for entry in repetitions if entry.get("aggregate_name")] or repetitions
        time = median(_number(entry.get("real_time"), name) for entry in chosen)
        yield name, Measurement(time, _text(chosen[0].get("time_unit")) or "ns")


def _text(value: object) -> str:
    text = " ".join(value.split()) if isinstance(value, str) else ""
    return text.encode(errors="backslashreplace").decode()  # JSON can spell lone surrogates


def _number(value: object, name: str) -> float:
    spelled = str(value).strip()
    if not _PLAIN_NUMBER.fullmatch(spelled) or not math.isfinite(float(spelled)):
        raise ContentError(
            f"gives {name} the value {json.dumps(value)[:40]}, which is not a number",
            "write a plain number with a decimal point, and its unit apart",
        )
    return float(spelled)
