"""The `uncompressed` rule: members of a zip that are stored, and that deflate would shrink."""

import re
from collections.abc import Iterator

from sizeguard.analysis.advice.download import USUAL_RATIO
from sizeguard.analysis.advice.result import Suggestion
from sizeguard.snapshot.model import Artifact, Member
from sizeguard.system.wording import counted, short_size

_SMALLEST_GAIN = 1024
_WORTH_DEFLATING = 0.9  # packers store what shrinks less
# Where nothing was compressed while measuring, only names tell what would shrink.
_TEXT = re.compile(r"(?i)\.(py[ix]?|px[di]|[ch](pp)?|cuh?|txt|md|rst|json|xml|html|css|js|csv)$")


def uncompressed(artifact: Artifact) -> Iterator[Suggestion]:
    measured = artifact.deflated_sizes
    stored = {member.path: member for member in artifact.members if member.is_stored}
    sizes = {
        path: _guessed(member) if measured is None else measured.get(path, member.size)
        for path, member in stored.items()
    }
    sizes = {path: n for path, n in sizes.items() if n < _WORTH_DEFLATING * stored[path].size}
    gains = {path: (stored[path].compressed_size or 0) - n for path, n in sizes.items()}
    if sum(gains.values()) < _SMALLEST_GAIN:
        return
    held = short_size(sum(stored[path].size for path in sizes))
    yield Suggestion(
        subject=artifact.name,
        deflated_files=sizes,
        download_saving=sum(gains.values()),
        download_basis="ratio" if measured is None else "compressed",
        evidence=f"{counted(len(sizes), 'file')} of {held} {'is' if len(sizes) == 1 else 'are'} "
        "stored without compression.",
        names=sorted(gains, key=lambda path: -gains[path])[:3],
        fix="Pack it with deflate: `wheel unpack` and then `wheel pack` do. In a script, pass "
        "`ZIP_DEFLATED` to `zipfile`, which stores by default."
        if artifact.kind == "wheel"
        else "Pack it with deflate: drop `-0` from `zip`, or pass `ZIP_DEFLATED` to `zipfile`.",
        caveat=None
        if artifact.kind == "wheel"
        else "A file that is mapped straight from the archive, as in an APK, has to stay stored.",
    )


def _guessed(member: Member) -> int:
    shrinks = member.kind in ("binary", "static_library", "debug") or _TEXT.search(member.path)
    return round(member.size * USUAL_RATIO) if shrinks else member.size
