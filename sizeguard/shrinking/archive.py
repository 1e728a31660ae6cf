"""Shrink one wheel or zip: plan the workers' tasks, choose from what they made, and write it."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import sha256
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED
from zlib import crc32

from sizeguard.errors import ContentError, damaged
from sizeguard.inputs.zips import kept_open, path_of, read_entry, zip_batches
from sizeguard.shrinking import members
from sizeguard.shrinking.choosing import Choices, survey
from sizeguard.shrinking.deflating import PART_SIZE, deflated
from sizeguard.shrinking.members import Deflated, Order, Part, Unpacked
from sizeguard.shrinking.record import ANY_RECORD, RECORD, Hashed, Record
from sizeguard.shrinking.result import Droppable, Gains, LeftAlone, Shrunk, Stripped
from sizeguard.shrinking.zip_writer import Extent, Header, Packed, as_it_is, write_zip
from sizeguard.system.files import CHUNK, shown
from sizeguard.system.grouping import grouped
from sizeguard.system.limits import is_taken_for_a_bomb
from sizeguard.system.portable_paths import folders_of
from sizeguard.system.workers import Task

_SIGNATURE = re.compile(r"[^/]+\.dist-info/RECORD\.(jws|p7s)|META-INF/[^/]+\.SF|AppxSignature\.p7x")
_UNSAFE_NAME = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)|[\0-\x1f\x7f]")
_END_FIELDS, _LONGEST_END = 18, 22 + (1 << 16)  # of the record that ends a zip
_TASK_BYTES, _BYTES_PER_MEMBER, _LEAST_TO_SPLIT = 128 << 10, 512, 1 << 20


class Archive:
    """Its methods are called in the order in which they stand. They raise ContentError."""

    def __init__(self, path: Path, choices: Choices, scratch: Path) -> None:
        self.path, self._choices, self._scratch = path, choices, scratch
        self._is_wheel = path.suffix.lower() == ".whl"
        archive = kept_open(path)
        self._entries, self._comment = archive.infolist(), archive.comment
        self._paths = list(map(path_of, self._entries))
        self._files = {name: n for n, name in enumerate(self._paths) if not name.endswith("/")}
        self._require_plain()
        self._require_nothing_around()
        choices.see(self._files)
        is_record = (RECORD if self._is_wheel else ANY_RECORD).fullmatch
        self._records = {n: self._read(n) for name, n in self._files.items() if is_record(name)}
        if self._is_wheel:
            if len(self._records) != 1:
                count = "more than one" if self._records else "no"
                raise damaged(f"it has {count} .dist-info folder with a RECORD")
            self._record.require_listed(self._files)
        self._dropped: set[str] = set()
        self._droppable: dict[str, set[str]] = {}  # by rule
        self._unpacked: dict[int, Unpacked] = {}
        self._parts: list[list[tuple[int, Part]]] = []  # of each task, with their members

    @property
    def _record(self) -> Record:
        return next(iter(self._records.values()))

    def _read(self, index: int) -> Record:
        entry, name = self._entries[index], self._paths[index]
        if entry.file_size > CHUNK + sum(8 * len(path) + 256 for path in self._paths):
            raise damaged(f"{name} is far too long for the files that there are")
        return Record(name, read_entry(kept_open(self.path), entry, lambda stream: stream.read()))

    def _require_plain(self) -> None:
        for name in filter(_SIGNATURE.fullmatch, self._paths):
            hint = "shrink the unsigned one, and sign the result"
            raise ContentError(f"is signed, and shrinking would make {name} invalid", hint)
        if "AndroidManifest.xml" in self._files:
            raise ContentError("is an Android package, whose members have to stay aligned")
        for name, following in pairwise(sorted(self._paths)):
            if name == following:
                raise damaged(f"it has two members named {name}")
        for name, entry in zip(self._paths, self._entries, strict=True):
            is_unsafe = _UNSAFE_NAME.search(name) or "\0" in entry.orig_filename
            if (self._is_wheel and is_unsafe) or (name.endswith("/") and entry.file_size):
                raise damaged(f"no file can be installed under the name {name!r}")

    def _require_nothing_around(self) -> None:
        """The copy would lack it, be it a signature or another zip. Zeros are only padding."""
        hint = "shrink the plain zip, and add that data to the result"
        if min((entry.header_offset for entry in self._entries), default=0):
            raise ContentError("has data before its first member, which would be lost", hint)
        size = self.path.stat().st_size
        start = max(0, size - _LONGEST_END)
        after_mark = Extent(self.path, start, size - start).read().rpartition(b"PK\5\6")[2]
        if any(after_mark[_END_FIELDS + len(self._comment) :]):
            raise ContentError("has data after its end, which would be lost", hint)

    def unpacking(self) -> Iterator[Task[Any]]:
        """The first task measures it, for the rules on files."""
        weight = sum(entry.file_size for entry in self._entries) + 1
        yield Task(shown(self.path), weight, partial(survey, self.path, self._choices.hidden))
        for batch in zip_batches(self.path):
            orders = {
                index: Order(
                    self._record.algorithm(self._paths[index]) if self._is_wheel else "sha256",
                    self._choices.reason_to_leave(self._paths[index], self._files),
                )
                for index in batch.indexes
            }
            if orders:
                work = partial(members.unpack, self.path, orders, self._scratch)
                yield Task(shown(self.path), batch.weight, work)

    def deflating(self, outcomes: Sequence[Any]) -> Iterator[Task[list[Deflated]]]:
        (measured,), *found = outcomes
        unpacked: dict[int, Unpacked] = {n: member for some in found for n, member in some.items()}
        for index in sorted(unpacked) if self._is_wheel else ():
            self._record.require_hash(self._paths[index], unpacked[index].digest)
        self._dropped, self._droppable = self._choices.chosen(measured)
        self._unpacked = {n: m for n, m in unpacked.items() if self._paths[n] not in self._dropped}
        manifests = {
            checksum: self._paths[index]
            for index, member in sorted(self._unpacked.items())
            for checksum in member.checksums
            if index not in self._records
        }
        parts, sizes = [], ((m.stripped or m.content).extent.size for m in self._unpacked.values())
        # One binary is often most of a wheel. In two parts, it has work for a second core.
        largest = min(max(sum(sizes) * 2 // 3, _LEAST_TO_SPLIT), PART_SIZE)
        for index, member in sorted(self._unpacked.items()):
            if member.stripped and (manifest := manifests.get(member.content.hashed.sha256)):
                reason = f"{manifest} holds its checksum"
                self._unpacked[index] = member._replace(stripped=None, left_alone=reason)
            elif index not in self._records and self._paths[index] != "mimetype":  # stays stored
                parts += [(index, part) for part in _parts_of(member, largest)]
        self._parts = _shared_out(parts)
        for number, pairs in enumerate(self._parts):
            some = [part for _, part in pairs]
            work = partial(members.deflate, some, self._scratch / f"{number}.deflated")
            yield Task(shown(self.path), sum(map(_weight, some)), work)

    def write(self, found: Sequence[list[Deflated]], file: IO[bytes], name: str) -> Shrunk:
        headers, old = self._as_it_is()
        new, usual_sizes = self._smallest(found, old)
        if self._is_wheel:
            new = _uploadable(new, old)
        stripped = [index for index in sorted(usual_sizes) if new[index] is not old[index]]
        self._update_records(new, stripped)
        comment = b"" if self._is_wheel else self._comment
        write_zip(file, ((headers[index], new[index]) for index in sorted(new)), comment)

        old_size, new_size = self.path.stat().st_size, file.tell()
        dropping = sum(headers[n].size + old[n].packed_size for n in old.keys() - new.keys())
        stripping = sum(max(0, old[n].packed_size - usual_sizes[n]) for n in stripped)
        stripping = min(stripping, old_size - new_size - dropping)
        droppable = []
        for rule, files in self._droppable.items():
            some = [self._files[path] for path in files]
            size = sum(headers[n].size + new[n].packed_size for n in some)
            droppable.append(Droppable(rule, len(some), size, sum(new[n].size for n in some)))
        reasons = {self._paths[n]: member.left_alone for n, member in self._unpacked.items()}
        return Shrunk(
            name=name,
            old_size=old_size,
            new_size=new_size,
            old_installed_size=sum(packed.size for packed in old.values()),
            new_installed_size=sum(packed.size for packed in new.values()),
            gains=Gains(dropping, stripping, old_size - new_size - dropping - stripping),
            stripped=[Stripped(self._paths[n], old[n].size, new[n].size) for n in stripped],
            left_alone=[LeftAlone(*pair) for pair in sorted(reasons.items()) if pair[1]],
            dropped=sorted(self._dropped),
            droppable=sorted(droppable, key=lambda item: -item.size),
        )

    def _as_it_is(self) -> tuple[dict[int, Header], dict[int, Packed]]:
        headers, contents = {}, {}
        with self.path.open("rb") as file:
            for index, entry in enumerate(self._entries):
                name = self._paths[index] if self._is_wheel else None
                headers[index], contents[index] = as_it_is(file, self.path, entry, name)
        return headers, contents

    def _smallest(
        self, found: Sequence[list[Deflated]], old: dict[int, Packed]
    ) -> tuple[dict[int, Packed], dict[int, int]]:
        """The members that stay. Also what each stripped one would take if packed as usual."""
        folders = {f for path in self._files.keys() - self._dropped for f in folders_of(path)}
        gone = self._dropped | {f for path in self._dropped for f in folders_of(path)} - folders
        new = {index: packed for index, packed in old.items() if self._paths[index] not in gone}
        new |= {n: Packed(ZIP_STORED, 0, 0, []) for n in new if self._paths[n].endswith("/")}
        done = zip(chain(*self._parts), chain(*found), strict=True)
        in_order = sorted(done, key=lambda item: item[0][1].extent.offset)
        usual_sizes = {}
        for index, items in grouped(in_order, lambda item: item[0][0]).items():
            member, results = self._unpacked[index], [result for _, result in items]
            content = member.stripped or member.content
            figures = content.crc32, content.hashed.size
            options = [
                Packed(ZIP_STORED, *figures, [content.extent]),
                Packed(ZIP_DEFLATED, *figures, [result.extent for result in results]),
            ]
            # No member grows, unless installers could not have unpacked it.
            if not self._is_wheel or old[index].method in (ZIP_STORED, ZIP_DEFLATED):
                options.insert(len(options) if member.stripped else 0, old[index])
            new[index] = min(options, key=lambda packed: packed.packed_size)
            if member.stripped:
                usual = sum(result.usual_size for result in results)
                usual = content.hashed.size if old[index].method == ZIP_STORED else usual
                usual_sizes[index] = max(usual, new[index].packed_size)
        return new, usual_sizes

    def _update_records(self, new: dict[int, Packed], stripped: list[int]) -> None:
        """A zip of installed packages has several, of which only the changed rows are ours."""
        hashes = {self._paths[n]: m.content.hashed for n, m in self._unpacked.items()}
        hashes = hashes if self._is_wheel else {}
        hashes |= {self._paths[n]: c.hashed for n in stripped if (c := self._unpacked[n].stripped)}
        # The deepest first, since a package that brings others along lists their RECORDs.
        for index in sorted(self._records.keys() & new, key=lambda n: -self._paths[n].count("/")):
            record = self._records[index]
            content = (record.rewritten if self._is_wheel else record.updated)(
                hashes, self._dropped
            )
            if content != record.content:
                hashes[self._paths[index]] = Hashed(sha256(content).digest(), len(content))
            stream, path = deflated(content), self._scratch / f"{index}.record"
            extents = [Extent(path, 0, path.write_bytes(stream))]
            packed, was = Packed(ZIP_DEFLATED, crc32(content), len(content), extents), new[index]
            is_same = content == self._records[index].content and was.method <= ZIP_DEFLATED
            new[index] = was if is_same and was.packed_size <= len(stream) else packed


def _parts_of(member: Unpacked, largest: int) -> Iterator[Part]:
    file, offset, size = (member.stripped or member.content).extent
    count = max(1, -(-size // largest))
    for start, stop in pairwise(size * number // count for number in range(count + 1)):
        yield Part(Extent(file, offset + start, stop - start), stop == size, bool(member.stripped))


def _shared_out(parts: list[tuple[int, Part]]) -> list[list[tuple[int, Part]]]:
    """A large part is a task of its own, and small ones share theirs."""
    tasks: list[list[tuple[int, Part]]] = []
    weight = _TASK_BYTES
    for pair in sorted(parts, key=lambda pair: -pair[1].extent.size):
        if weight >= _TASK_BYTES:
            tasks.append([])
            weight = 0
        tasks[-1].append(pair)
        weight += _weight(pair[1])
    return tasks


def _weight(part: Part) -> int:
    return part.extent.size + _BYTES_PER_MEMBER


def _uploadable(new: dict[int, Packed], old: dict[int, Packed]) -> dict[int, Packed]:
    """Give up the smallest gains, if that keeps the wheel within PyPI's ratio."""
    unpacked = sum(packed.size for packed in new.values())
    size, chosen = sum(packed.packed_size for packed in new.values()), dict(new)
    for index in sorted(new, key=lambda n: old[n].packed_size - new[n].packed_size):
        if not is_taken_for_a_bomb(size, unpacked):
            break
        unpacked += old[index].size - new[index].size
        size += old[index].packed_size - new[index].packed_size
        chosen[index] = old[index]
    return new if is_taken_for_a_bomb(size, unpacked) else chosen
