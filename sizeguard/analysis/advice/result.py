"""Advice, as plain data. Field names are the JSON keys."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from sizeguard.snapshot.model import Format, Problem

Certainty = Literal["exact", "estimate", "upper_bound"]
Claims = Mapping[str, Mapping[int, int]]  # bytes by kind and symbol row


class Advice(Struct, frozen=True, kw_only=True):
    """One finding. `saving` and `additional` are installed bytes."""

    rule: str
    target: str = ""  # "ARTIFACT" or "ARTIFACT:BINARY", with " (ARCH)" for a slice
    subject: str
    saving: int
    # Bytes of the archive. None if unknown or not an archive. A rule that knows it may set it.
    download_saving: int | None = None
    certainty: Certainty
    additional: int = 0  # the part of `saving` that no finding above it has counted
    evidence: str  # holds no text from the input; `names` does
    names: list[str] = []
    fix: str
    caveat: str | None = None
    artifact: str = ""
    binary: str | None = None
    format: Format | None = None
    arch: str | None = None
    keep: list[str] | None = None  # the mangled exports that have to stay


class AdviceResult(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    total: int  # the sum of `additional`
    findings: list[Advice]
    errors: list[Problem] = []


class Suggestion(NamedTuple):
    """What a rule yields: a finding, and which bytes it saves, so that overlaps count once."""

    advice: Advice
    claims: Claims
    removed_files: Collection[str] = ()  # members of the artifact that the fix takes out


def total(claims: Claims) -> int:
    return sum(sum(rows.values()) for rows in claims.values())
