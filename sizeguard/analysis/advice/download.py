"""Turn what a finding saves when installed into bytes of a zip."""

from collections import Counter
from collections.abc import Collection, Mapping
from math import fsum

from sizeguard.analysis.advice.result import DownloadBasis, Suggestion, total
from sizeguard.snapshot.model import INSIDE, Artifact, Binary, ByteClass, Member
from sizeguard.system.grouping import grouped

GPU_CLAIM = "gpu "  # and then the architecture
_IDENTICAL, _BESIDE_IDENTICAL = "identical code", "tables of identical code"
_HEADERS = 30 + 46  # a member's local header and its entry in the directory; each repeats its name
_NOT_LOADED = (ByteClass.STATIC_SYMBOLS, ByteClass.DEBUG)
_PROGRAM = (ByteClass.CODE, ByteClass.RODATA, ByteClass.DATA)
_CLASSES_BY_CLAIM = {
    "static": _NOT_LOADED,
    "padding": (ByteClass.PADDING,),
    "body": (ByteClass.CODE, ByteClass.UNWIND, ByteClass.RELOCATIONS),
    "shared pieces": (ByteClass.CODE, ByteClass.UNWIND, ByteClass.RELOCATIONS),
    "unnamed": (ByteClass.CODE,),
    _IDENTICAL: (ByteClass.CODE,),
    _BESIDE_IDENTICAL: (ByteClass.UNWIND, ByteClass.RELOCATIONS),
    "export": (ByteClass.DYNAMIC_SYMBOLS,),
    "version": (ByteClass.DYNAMIC_SYMBOLS,),
    "plt": (ByteClass.LINKAGE,),
}
# For a binary that was not compressed while measuring. Only their proportions matter.
USUAL_RATIO = 0.35
_USUAL_RATIOS = {
    ByteClass.PADDING: 0.002,
    ByteClass.RELOCATIONS: 0.12,
    ByteClass.STATIC_SYMBOLS: 0.16,
    ByteClass.DYNAMIC_SYMBOLS: 0.22,
    ByteClass.DEBUG: 0.27,
}


class Prices:
    """What the bytes of one artifact cost in its download."""

    def __init__(self, artifact: Artifact) -> None:
        self.artifact = artifact
        self.members = {member.path: member for member in artifact.members}
        # A tar archive is compressed as a whole, and does not tell what a member takes.
        self.known = any(member.compressed_size is not None for member in artifact.members)
        if artifact.wheel and artifact.distributions:  # dependencies are downloaded as they are
            self.known = False
        self._slices = grouped(artifact.binaries, lambda binary: binary.path)

    def of_file(self, path: str) -> int:
        member = self.members.get(path)
        if member is None or member.compressed_size is None:
            return 0
        return member.compressed_size + _HEADERS + 2 * len(path.encode(errors="replace"))

    def binary_of(self, suggestion: Suggestion) -> Binary | None:
        slices = self._slices.get(suggestion.binary or "", [])
        return next((binary for binary in slices if binary.arch == suggestion.arch), None)

    def shrunk_member(self, suggestion: Suggestion) -> Member | None:
        """The member that the fix makes smaller, if it is one."""
        path = suggestion.binary or suggestion.subject.partition(INSIDE)[0]
        return None if path in suggestion.removed_files else self.members.get(path)

    def removed_size(self, suggestion: Suggestion) -> int:
        return sum(self.members[p].size for p in self.members.keys() & suggestion.removed_files)

    def of(self, suggestion: Suggestion) -> tuple[int, DownloadBasis]:
        """Its download saving, for an artifact whose prices are known."""
        if suggestion.download_saving is not None:
            return suggestion.download_saving, suggestion.download_basis or "members"
        files = sum(map(self.of_file, set(suggestion.removed_files)))
        rest = suggestion.saving - self.removed_size(suggestion)
        if rest <= 0:
            return files, "members"
        member, binary = self.shrunk_member(suggestion), self.binary_of(suggestion)
        if member and member.is_stored:
            return files + rest, "members"
        if member and binary:
            cost = fsum(_cost(binary, kind, n) for kind, n in _by_kind(binary, suggestion).items())
            # The packer may have used another level, so the shares are scaled to what it achieved.
            whole = fsum(fsum(_weights(item).values()) for item in self._slices[member.path])
            cost *= (member.compressed_size or 0) / max(whole, 1)
            size = round(cost * rest / max(total(suggestion.claims), 1))
            return files + size, "compressed" if binary.deflated else "ratio"
        alike = [member] if member else self.artifact.members
        packed = sum(item.compressed_size or 0 for item in alike)
        return files + rest * packed // max(sum(item.size for item in alike), 1), "ratio"


def _by_kind(binary: Binary, suggestion: Suggestion) -> Counter[str]:
    """The bytes that it claims. Identical functions are set apart, whichever rule removes them."""
    claims, symbols = suggestion.claims, binary.symbols
    sizes = Counter({kind: sum(rows.values()) for kind, rows in claims.items()})
    if symbols and (bodies := claims.get("body")):
        for row in bodies.keys() & binary.identical_code.rows:
            code = min(bodies[row], symbols.size[row])
            sizes["body"] -= bodies[row]
            sizes[_IDENTICAL] += code
            sizes[_BESIDE_IDENTICAL] += bodies[row] - code
    if suggestion.rule == "identical-code":
        sizes[_IDENTICAL] += sizes.pop("unnamed", 0)
    return sizes


def _cost(binary: Binary, kind: str, size: int) -> float:
    """Bytes of one kind cost that kind's average."""
    packed, held = _measured_apart(binary, kind)
    if packed is not None:
        return packed * size / max(held, size, 1)
    classes: Collection[ByteClass] = _CLASSES_BY_CLAIM.get(kind, _PROGRAM)
    if size > sum(binary.classes[name] for name in classes) and classes is _PROGRAM:
        classes = binary.classes.keys()  # such as a whole slice
    weights = _weights(binary)
    held = sum(binary.classes[name] for name in classes)
    return fsum(weights.get(name, 0) for name in classes) * size / max(held, size, 1)


def _measured_apart(binary: Binary, kind: str) -> tuple[int | None, int]:
    """The deflated and the installed size of all bytes of that kind, if the first is known."""
    deflated, copies = binary.deflated, binary.identical_code
    if deflated and kind.startswith(GPU_CLAIM):
        arch = kind.removeprefix(GPU_CLAIM)
        return deflated.gpu.get(arch, 0), sum(c.size for c in binary.gpu or () if c.arch == arch)
    if deflated and kind == "repeated data":
        return deflated.repeated_data, sum(table.wasted for table in binary.repeated_data)
    if deflated and binary.symbols and kind == _IDENTICAL:
        named = sum(binary.symbols.size[row] for row in copies.rows)
        return deflated.identical_code, named + copies.unnamed_size
    return None, 0


def _weights(binary: Binary) -> Mapping[ByteClass, float]:
    if binary.deflated:
        return binary.deflated.classes
    return {kind: n * _USUAL_RATIOS.get(kind, USUAL_RATIO) for kind, n in binary.classes.items()}
