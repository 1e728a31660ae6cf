"""Why a figure changed, as one tree: artifact, distributions, files, their rows and parts.

Without an old build, the causes are the largest contributors.
"""

from functools import cached_property

from msgspec.structs import asdict, replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.files import ZIP_OVERHEAD, pattern_of, zip_overhead
from sizeguard.analysis.breakdown.gpu import gpu_row_name, kernel_notes
from sizeguard.analysis.causes.choosing import MOST, STRIPPABLE, largest, outline
from sizeguard.analysis.causes.joining import joined
from sizeguard.analysis.causes.rebuilding import with_build_cause
from sizeguard.analysis.compare.binaries import (
    Depth,
    changed_rows,
    dependency_difference,
    with_hint,
)
from sizeguard.analysis.compare.distributions import chains_in
from sizeguard.analysis.compare.files import compression_cause, content_changes
from sizeguard.analysis.compare.result import (
    DOWNLOAD,
    INSTALLED,
    Cause,
    ContentChange,
    Sizes,
    differences,
    largest_change_first,
    summed_by_name,
)
from sizeguard.analysis.pairing.members import Pair, latest_of, pair_binaries, pair_members
from sizeguard.snapshot.metrics import FILE_SIZE, Metric, artifact_figures, own_figures
from sizeguard.snapshot.model import NOT_PACKED, Artifact, Binary, Member
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, BucketRules

_OF_CODE = ("text_size", "allocated_size", "stripped_size", "classes.code")


class CauseTree:
    """Two builds of an artifact. A binary is compared when it is first opened, and only once.

    The `details` largest rows of a binary each get so many details. Without `counts`, those may
    lack their counts.
    """

    def __init__(
        self,
        old: Artifact | None,
        new: Artifact | None,
        buckets: BucketRules = DEFAULT_BUCKETS,
        details: int = MOST,
        counts: bool = True,
    ) -> None:
        self.old, self.new, self._buckets = old, new, buckets
        self._depth = Depth(details, counted=None if counts else 0)
        self._rows: dict[object, list[Cause]] = {}
        self._given: dict[object, list[Cause]] = {}

    @cached_property
    def members(self) -> list[Pair[Member]]:
        return pair_members(self.old, self.new).pairs

    @cached_property
    def binaries(self) -> list[Pair[Binary]]:
        return pair_binaries(self.old, self.new, self.members)

    @cached_property
    def slices(self) -> dict[str, list[Pair[Binary]]]:
        """By file. A slice that a renamed file has lost still has the old path."""
        new_paths = {was.path: now.path for was, now in self.members if was and now}
        slices: dict[str, list[Pair[Binary]]] = {}
        for pair in self.binaries:
            path = latest_of(pair).path
            slices.setdefault(path if pair[1] else new_paths.get(path, path), []).append(pair)
        return slices

    @cached_property
    def contents(self) -> list[ContentChange]:
        return content_changes(self.old, self.new, self.members)

    @cached_property
    def compression(self) -> Cause | None:
        return compression_cause(self.members)

    @cached_property
    def divides_download(self) -> bool:
        """Only a zip tells what each file takes of it."""
        return all(zip_overhead(side) is not None for side in (self.old, self.new) if side)

    def of_artifact(self, metric: Metric = FILE_SIZE) -> Cause:
        """Its binaries are not opened yet, unless it is nothing but one."""
        latest = latest_of((self.old, self.new))
        old, new = (artifact_figures(side) if side else {} for side in (self.old, self.new))
        sizes = _sizes(old.get(metric.name), new.get(metric.name))
        if latest.kind == "binary" and metric.is_size and len(self.slices) == 1:
            return self.opened(Cause(name=min(self.slices), kind="binary", **asdict(sizes)))
        root = Cause(name=latest.name, kind="artifact", **asdict(sizes), details=self.files(metric))
        if metric.is_count:
            return root.counted_in(metric.name)
        if metric != FILE_SIZE or latest.kind in NOT_PACKED:
            return root
        installed = _sizes(old.get("installed_size"), new.get("installed_size"))
        return replace(root, unit=DOWNLOAD, installed=installed)

    def of_binary(self, pair: Pair[Binary], metric: Metric = FILE_SIZE) -> Cause:
        old, new = (own_figures(side) if side else {} for side in pair)
        sizes = _sizes(old.get(metric.name), new.get(metric.name))
        root = Cause(name=latest_of(pair).path, kind="binary", **asdict(sizes))
        if metric.name == "compressed_size":
            whole = self.of_binary(pair)
            return replace(root, unit=DOWNLOAD, installed=whole.divided, details=whole.details)
        if (key := _key(pair, metric)) not in self._rows:
            rows = self._given.get(key)
            rows = self._compared(*pair, metric, root.delta or 1) if rows is None else rows
            rows = _with_notes(pair[0], pair[1], rows) if pair[1] else rows
            is_of_code = metric.is_size or metric.name in _OF_CODE
            if pair[0] and pair[1] and rows and is_of_code:
                rows = with_build_cause(pair[0], pair[1], rows)
            self._rows[key] = rows
        root = replace(root, details=self._rows[key])
        return root if metric == FILE_SIZE else root.counted_in(metric.name)

    def opened(self, file: Cause) -> Cause:
        """A binary with its rows. Those of a fat one are added up over its slices."""
        if file.kind == "distribution":
            return self._joined(file)
        if file.kind != "binary" or file.details or file.unit not in (DOWNLOAD, INSTALLED):
            return file
        slices = self.slices[file.name]
        is_in_both = all(map(any, zip(*slices, strict=True)))
        rows: list[Cause] = []
        for pair in slices:
            if is_in_both and None in pair:  # the file gained or lost this slice
                old, new = ({b.arch: b.metrics.file_size} if b else {} for b in pair)
                rows += differences(old, new, "slice")
            elif pair[1]:
                rows += self.of_binary(pair).details
        return replace(file, details=summed_by_name(rows) if slices[1:] else rows)

    def summary(self, root: Cause) -> Cause:
        return outline(self._joined(root), self.opened)

    def leading(self, cause: Cause, direction: int = 1) -> list[Cause]:
        """What a check saves: the largest changes one way, and those of each binary among them."""
        chosen = []
        for part in largest(self._joined(cause).details, direction):
            if part.kind in ("binary", "files"):
                inside = self.leading(self.opened(part), direction) if part.kind == "binary" else []
                hint = next((row.hint for row in inside if row.hint), None)
                part = replace(part, details=inside, hint=hint)
            elif part.kind == "distribution" and part.status == "changed":
                part = replace(part, details=self.leading(part, direction))
            elif part.kind == "distribution":  # all of it came or went, whatever its binaries hold
                inside = [replace(file, details=[]) for file in largest(part.details, direction)]
                part = replace(part, details=inside)
            chosen.append(part)
        return chosen

    def take_rows(self, pair: Pair[Binary], rows: list[Cause]) -> None:
        """Of a binary that a diff has compared already."""
        self._given[_key(pair, FILE_SIZE)] = rows

    def _joined(self, root: Cause) -> Cause:
        if root.kind not in ("artifact", "distribution"):
            return root
        return replace(root, details=joined(root.details, self.slices, self.opened))

    def files(self, metric: Metric = FILE_SIZE) -> list[Cause]:
        """The parts of the artifact, none of them opened."""
        if metric.name == "distributions":
            old, new = (
                {item.name: 1 for item in (side.distributions if side else None) or ()}
                for side in (self.old, self.new)
            )
            chains = chains_in(self.new) if self.new else {}
            moved = differences(old, new, "distribution")
            return [replace(row, required_by=chains.get(row.name)) for row in moved]
        compression = self.compression if metric == FILE_SIZE and self.divides_download else None
        if metric == FILE_SIZE and not compression:
            rows = self.contents
        else:
            rows = content_changes(self.old, self.new, self.members, metric, bool(compression))
        files = [self._file(row, metric) for row in rows]
        return sorted([*files, *filter(None, [compression])], key=largest_change_first)

    def _file(self, row: ContentChange, metric: Metric) -> Cause:
        types = [
            Cause(name=pattern_of(t.name), kind="files", **asdict(t.installed)) for t in row.types
        ]
        file = Cause(
            name=row.name,
            kind="binary" if row.name in self.slices else "files",
            unit=DOWNLOAD if row.download else INSTALLED,
            **asdict(row.files if metric.is_count else row.weight),
            installed=row.installed if row.download and row.name != ZIP_OVERHEAD else None,
            old_count=row.files.old,
            new_count=row.files.new,
            counts="file",
            note=row.main_type(by_count=metric.is_count),
            details=types if types[1:] and metric.is_size else [],
        )
        if not (row.distribution or row.places):
            return file
        return replace(
            file,
            kind="distribution",
            named=row.distribution is not None,
            note=row.distribution.versions if row.distribution else None,
            required_by=row.distribution.required_by if row.distribution else None,
            details=[self._file(place, metric) for place in row.places],
        )

    def _compared(
        self, old: Binary | None, new: Binary | None, metric: Metric, direction: int
    ) -> list[Cause]:
        if metric.name == "dependencies":
            names = dependency_difference(old, new)
            return differences(dict.fromkeys(names.removed, 1), dict.fromkeys(names.added, 1))
        if metric.name == "gpu_size":
            rows = differences(_gpu_sizes(old), _gpu_sizes(new))
        elif not all(binary.symbols for binary in (old, new) if binary):
            return class_changes(old, new) if metric == FILE_SIZE else []
        else:
            grouping, depth = Grouping(buckets=self._buckets), self._depth
            rows = changed_rows(
                old,
                new,
                grouping,
                metric,
                lambda rows: largest(rows, direction, depth.details),
                depth,
            )
        # How many functions have no owner is no cause of anything.
        rows = [row if row.named else _uncounted(row) for row in rows]
        if new is None:
            return rows
        leading = largest(rows, direction)
        hinted = dict(zip(map(id, leading), with_hint(leading, new, self.new), strict=True))
        return [hinted.get(id(row), row) for row in rows]


def class_changes(old: Binary | None, new: Binary | None) -> list[Cause]:
    """All that can be told without symbols."""
    before, after = (
        {f"[{kind}]": n for kind, n in b.classes.items()} if b else {} for b in (old, new)
    )
    return list(map(_uncounted, differences(before, after)))


def _uncounted(row: Cause) -> Cause:
    return replace(row, named=False, old_count=0, new_count=0)


def _gpu_sizes(binary: Binary | None) -> dict[str, int]:
    return {gpu_row_name(code.arch): code.size for code in (binary and binary.gpu) or ()}


def _with_notes(old: Binary | None, new: Binary, rows: list[Cause]) -> list[Cause]:
    notes = kernel_notes(old, new, largest(rows, 1) + largest(rows, -1))
    if old and old.stripped != new.stripped:
        unstripped = "this build is" if old.stripped else "the old build was"
        notes |= dict.fromkeys(STRIPPABLE, f"{unstripped} not stripped")
    return [replace(row, note=notes[row.name]) if row.name in notes else row for row in rows]


def _sizes(old: float | None, new: float | None) -> Sizes:
    return Sizes.of(int(old or 0), int(new or 0))


def _key(pair: Pair[Binary], metric: Metric) -> object:
    """Not by identity, as a check gives a binary the buckets of its budget file."""
    return metric, *(
        binary and (binary.path, binary.arch, binary.metrics.file_size) for binary in pair
    )
