"""Advice, as plain data. Field names are the JSON keys."""

from collections.abc import Collection, Mapping
from typing import Literal

from msgspec import Struct

from sizeguard.snapshot.model import Format, Problem

Certainty = Literal["exact", "estimate", "upper_bound"]
# From the zip's own figures, from compressing the bytes, or only from usual compression ratios.
DownloadBasis = Literal["members", "compressed", "ratio"]
Claims = Mapping[str, Mapping[int, int]]  # bytes by kind and symbol row


class Advice(Struct, frozen=True, kw_only=True):
    """One finding. `saving` and `additional` are installed bytes."""

    rule: str
    target: str = ""  # "ARTIFACT" or "ARTIFACT:BINARY", with " (ARCH)" for a slice
    subject: str
    saving: int
    # Bytes of the archive. None if unknown or not an archive. A rule that knows it may set it.
    download_saving: int | None = None
    download_basis: DownloadBasis | None = None
    certainty: Certainty
    additional: int = 0  # the part of `saving` that no finding above it has counted
    download_additional: int | None = None  # likewise, of `download_saving`
    evidence: str  # holds no text from the input; `names` does
    names: list[str] = []
    fix: str
    caveat: str | None = None
    artifact: str = ""
    distribution: str | None = None  # if it is about installed packages, which others build
    binary: str | None = None
    format: Format | None = None
    arch: str | None = None
    keep: list[str] | None = None  # the mangled exports that have to stay
    release_saving: int | None = None  # what a release's files together lose; it joins no total
    # For a wheel over the upload limit: rules that together get it under; empty if none do.
    under_limit_with: list[str] | None = None

    @property
    def weight(self) -> int:
        """What it is ranked by."""
        return self.saving if self.download_saving is None else self.download_saving


class AdviceResult(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    total: int  # the sum of `additional`
    download_total: int | None = None  # of `download_additional`; null if no finding has one
    findings: list[Advice]
    errors: list[Problem] = []


class Suggestion(Advice, frozen=True, kw_only=True):
    """What a rule yields: a finding, and which bytes it saves, so that overlaps count once."""

    rule: str = ""  # filled in by whoever runs the rule
    saving: int = 0  # likewise, as the sum of the claims
    certainty: Certainty = "estimate"
    claims: Claims = {}
    removed_files: Collection[str] = ()  # members of the artifact that the fix takes out
    deflated_files: Mapping[str, int] = {}  # stored members, and their sizes once it deflates them
    recompresses: bool = False  # it saves a share of every deflated member
    removed_slices: Collection[tuple[str, str]] = ()  # the path and architecture of each

    def as_advice(self) -> Advice:
        return Advice(**{field: getattr(self, field) for field in Advice.__struct_fields__})


def total(claims: Claims) -> int:
    return sum(sum(rows.values()) for rows in claims.values())
