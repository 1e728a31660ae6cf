"""Measure an artifact's members, and whatever its own archives and static libraries hold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from sizeguard.errors import ContentError
from sizeguard.inputs.members import Content, in_member, is_import_library
from sizeguard.inputs.nesting import contents_in
from sizeguard.inputs.remains import SALVAGED, remains_of
from sizeguard.inputs.sniff import ARCHIVE_KINDS, Kind
from sizeguard.measuring.binary import Need
from sizeguard.pipeline.binaries import Manner, binaries_in
from sizeguard.snapshot.model import INSIDE, Binary, Member, Unread
from sizeguard.system.limits import Allowance, Limit, OverLimitError


@dataclass
class Found:
    """What one task found in an artifact."""

    members: list[Member] = field(default_factory=list)
    binaries: list[Binary] = field(default_factory=list)
    nested_members: list[Member] = field(default_factory=list)
    nested_binaries: list[Binary] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    unopened: list[Unread] = field(default_factory=list)
    deflated_sizes: dict[str, int] | None = None
    is_installed: bool = False


class MemberReader:
    """Damage in an artifact's own binary raises ContentError. Further in, and among installed
    packages, it is only recorded, since sound packages ship damaged files as test data.
    """

    def __init__(
        self,
        manner: Manner,
        allowance: Allowance,
        announce: Callable[[str], None],
        is_installed: bool = False,
    ) -> None:
        self.found = Found(is_installed=is_installed)
        self._manner, self._allowance, self._announce = manner, allowance, announce
        # No report shows the rows of a nested binary.
        fewer = replace(
            manner.options, deflate=False, compile_units=Need.NONE, source_lines=Need.NONE
        )
        self._nested_manner = replace(manner, options=fewer, grouping=None)

    def read(self, contents: Iterable[Content], *, coff_counts: bool = False) -> None:
        """COFF objects have no magic number, so only in a static library are they sure to be."""
        for content in contents:
            member = content.member
            if content.kind == "link":
                self.found.links.append(member.path)
                continue
            is_own = content.kind not in ARCHIVE_KINDS and (coff_counts or content.kind != "coff")
            if content.data is not None and is_own:
                binaries = self._measure_own(content.data, member)
                self.found.binaries += binaries
                member = replace(member, kind="binary") if binaries else member
            else:
                self._look_into(content, member, 1)
            self.found.members.append(member)

    def read_nested(self, contents: Iterable[Content], prefix: str = "", depth: int = 1) -> None:
        for content in contents:
            member = replace(content.member, path=prefix + content.member.path)
            if content.kind == "link":
                self.found.links.append(member.path)
            elif self._look_into(content, member, depth):
                self.found.nested_members.append(replace(member, kind="binary"))
            else:
                self.found.nested_members.append(member)

    def _look_into(self, content: Content, member: Member, depth: int) -> bool:
        """Return whether it is a binary. `member` has the whole path."""
        if content.unread:
            self.found.unopened.append(replace(content.unread, path=member.path))
        if (data := content.data) is None:
            return False
        try:
            if content.kind not in ARCHIVE_KINDS:
                binaries = self._measure(data, member, self._nested_manner)
                self.found.nested_binaries += binaries
                return bool(binaries)
            if content.kind == "ar" and is_import_library(data):
                self._record(member, "data", "is an import library, which holds no code")
            else:
                Limit.ARCHIVE_DEPTH.enforce(depth)
                self._open(member, content.kind, data, depth)
        except ContentError as error:
            kind = "archive" if content.kind in ARCHIVE_KINDS else "binary"
            kind = {"ar": "static_library", "coff": "object"}.get(content.kind, kind)
            hint = f" ({error.hint})" if isinstance(error, OverLimitError) else ""
            self._record(member, kind, error.message + hint)
        return False

    def _open(self, member: Member, kind: Kind, data: memoryview, depth: int) -> None:
        """A damaged archive hides nothing once all that is left of it has been read."""
        prefix, first = member.path + INSIDE, len(self.found.nested_members)
        contents = contents_in(member.path, kind, data, self._allowance)
        try:
            self.read_nested(contents, prefix, depth + 1)
        except ContentError as error:
            if kind not in SALVAGED or isinstance(error, OverLimitError):
                raise
            seen = {item.path for item in self.found.nested_members[first:]}
            rest = remains_of(member.path, kind, data, self._allowance)
            unseen = (content for content in rest if prefix + content.member.path not in seen)
            self.read_nested(unseen, prefix, depth + 1)
            self._record(member, "damaged", f"{error.message}; what is left of it was read")

    def _measure_own(self, data: memoryview, member: Member) -> list[Binary]:
        with in_member(member.path):
            try:
                return self._measure(data, member, self._manner)
            except ContentError as error:
                if not self.found.is_installed:
                    raise
                self._record(member, "binary", error.message)
                return []

    def _measure(self, data: memoryview, member: Member, manner: Manner) -> list[Binary]:
        self._announce(member.path)
        if (wanted := manner.options.symbols_of) is not None and member.path not in wanted:
            manner = replace(manner, options=replace(manner.options, symbols=False), has_copy=False)
        binaries = binaries_in(data, member.path, member.compressed_size, manner)
        if not binaries:
            self._record(member, "debug", "is a debug-only file")
        return binaries

    def _record(self, member: Member, kind: str, reason: str) -> None:
        self.found.unopened.append(Unread(member.path, kind, member.size, reason))
