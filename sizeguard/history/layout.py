"""Where things lie in a store. Every name is checked here before it becomes a path."""

import re

from sizeguard.errors import ContentError

MARKER = "sizeguard-store.json"
COMMITS = "records"
RELEASES = "releases"
DETAILS = "details"

_COMMIT = re.compile(r"[0-9a-f]{4,64}")
_VERSION = re.compile(r"[0-9][0-9a-z.+!]{0,99}")
_DIGEST = re.compile(r"[0-9a-f]{64}")


def is_commit(text: str) -> bool:
    return bool(_COMMIT.fullmatch(text))


def record_folder(commit: str, backfilled: bool = False) -> str:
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
