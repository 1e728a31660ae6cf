"""What a store keeps of one build, and at which paths. Field names are the JSON keys."""

import re
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sizeguard.budgets.model import Raise
from sizeguard.errors import ContentError
from sizeguard.snapshot.model import Artifact

MARKER = "sizeguard-store.json"
COMMITS = "records"
RELEASES = "releases"
DETAILS = "details"

_COMMIT = re.compile(r"[0-9a-f]{4,64}")
_VERSION = re.compile(r"[0-9][0-9a-z.+!]{0,99}")
_DIGEST = re.compile(r"[0-9a-f]{64}")


class LimitInForce(Struct, frozen=True, kw_only=True):
    """One `max` limit, as it applied to one artifact or binary."""

    budget: str
    metric: str
    artifact: str
    binary: str | None = None
    arch: str | None = None
    limit: int | float
    raises: list[Raise] = []


class Record(Struct, frozen=True, kw_only=True):
    """One run of `history record`. The jobs of a matrix each add one for the same commit.

    The artifacts have their figures, classes, buckets, toolchains, labels and measurements, but no
    symbols, groups or members: those are in the snapshot that `details` names, which is large and
    read only to explain a change.
    """

    schema: Literal[1] = 1
    commit: str  # for a backfilled release, its version
    date: Annotated[datetime, Meta(tz=True)]
    branch: str | None = None
    title: str | None = None  # the commit's subject
    tag: str | None = None
    url: str | None = None  # of the commit's web page: https, without credentials
    backfilled: bool = False
    order: int = 0  # breaks ties between equal dates
    date_estimated: bool = False  # set on reading, for a release without a believable date
    recorded_at: Annotated[datetime, Meta(tz=True)] | None = None  # of two runs, the later counts
    labels: dict[str, str] = {}  # those that all its artifacts share
    artifacts: list[Artifact]
    limits: list[LimitInForce] = []
    accepted: list[str] = []  # the ids of the growth that its budget file had accepted
    details: str

    @property
    def label(self) -> str:
        return self.commit if self.backfilled else self.commit[:7]


def is_commit(text: str) -> bool:
    return bool(_COMMIT.fullmatch(text))


def record_folder(commit: str, backfilled: bool = False) -> str:
    """Raise ContentError for a name that is not safe as part of a path."""
    if backfilled and _VERSION.fullmatch(commit):
        return f"{RELEASES}/{commit}"
    if not backfilled and is_commit(commit):
        return f"{COMMITS}/{commit[:2]}/{commit[2:]}"
    raise ContentError(f"is damaged: {commit!r} is no {'version' if backfilled else 'commit id'}")


def details_path(digest: str) -> str:
    if not _DIGEST.fullmatch(digest):
        raise ContentError(f"is damaged: {digest!r} names no details")
    # Git looks for deltas among files whose paths end alike, so the digest is not the file name.
    return f"{DETAILS}/{digest[:2]}/{digest[2:]}/sizeguard-snapshot.json"


def owners_path(digest: str, place: int) -> str:
    """Of the artifact at this place in the record."""
    return details_path(digest).replace("-snapshot.json", f"-owners.{place}.json")
