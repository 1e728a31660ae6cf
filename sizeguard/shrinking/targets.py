"""Find the inputs, and the place of each one's copy. That place holds nothing that is needed."""

import os
import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sizeguard.errors import ContentError, InputError, SizeguardError
from sizeguard.inputs.discovery import Source, discover, entries_below, head_of
from sizeguard.inputs.folders import is_installed
from sizeguard.inputs.sniff import sniff
from sizeguard.shrinking.folder import is_earlier_result
from sizeguard.shrinking.stripping import NOT_STRIPPED, STRIPPED_KINDS, has_nothing_to_strip
from sizeguard.shrinking.zip_writer import OUR_VERSION
from sizeguard.system.files import mapped, same_file, shown, unreadable
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted

_WHEEL = re.compile(r"(?i)([^./][^/]*/)*[^./][^/]*\.whl")  # with no hidden part
_PACKAGE = re.compile(r"\.(zip|tar\.gz)$")


class Job(NamedTuple):
    source: Source
    name: str  # below the output folder
    target: Path


class Plan(NamedTuple):
    jobs: list[Job]
    errors: list[SizeguardError]
    warnings: list[str]


def plan(paths: Iterable[Path], output: Path, whole: bool = False) -> Plan:
    """Raises SizeguardError if any copy would land on something that it must not replace."""
    if os.path.lexists(output) and not output.is_dir():
        raise SizeguardError(f"{shown(output)} is not a folder", "name a folder for the results")
    found = Plan([], [], [])
    for path in paths:
        if path.is_dir():
            try:
                if whole or is_installed(path):
                    name = os.path.basename(os.path.abspath(path))
                    source = Source(path, shown(name), "directory")
                    found.jobs.append(Job(source, source.name, output / name))
                else:
                    _add_folder(path, output, found)
            except OSError as error:
                found.errors.append(unreadable(path, error))
            except ContentError as error:
                found.errors.append(error.about(shown(path)))
        else:
            _add(discover(path).items, output, found)
    jobs = list({(job.source.path.resolve(), job.name): job for job in found.jobs}.values())
    for first, *others in grouped(jobs, lambda job: job.name.casefold()).values():
        if others:
            both = f"{shown(first.source.path)} and {shown(others[0].source.path)}"
            hint = "shrink them into different folders"
            raise SizeguardError(f"{both} would both be written to {shown(first.target)}", hint)
    for folder in (job.source.path for job in jobs if job.source.kind == "directory"):
        if _is_within(output, folder):
            raise SizeguardError(
                f"{shown(output)} lies in {shown(folder)}, which is an input",
                "nothing was written; name a folder outside it for the results",
            )
    for job in (job for job in jobs if os.path.lexists(job.target)):
        is_input = any(_is_within(other.source.path, job.target) for other in jobs)
        if is_input or not _is_replaceable(job):
            what = "an input" if is_input else "there already, and is not an earlier result"
            raise SizeguardError(
                f"{shown(job.target)} is {what}, and shrink would write over it",
                "nothing was written; name another folder for the results"
                + f", or delete that {'folder' if job.target.is_dir() else 'file'}"
                * (not is_input),
            )
    return found._replace(jobs=jobs)


def _is_within(path: Path, outer: Path) -> bool:
    """Or is it. Names cannot tell, where links lead or case does not matter."""
    real = Path(os.path.realpath(path))
    return any(same_file(place, outer) for place in (real, *real.parents))


def _add_folder(folder: Path, output: Path, found: Plan) -> None:
    """It stands for its wheels. Only with none does it stand for its zips and binaries."""
    inner = output.resolve()
    is_apart = not folder.resolve().is_relative_to(inner)

    def is_result(path: Path) -> bool:
        return is_apart and path.parent.resolve().is_relative_to(inner)

    files = sorted(path for path in entries_below(folder) if not path.is_dir())
    # Environments and caches hold other people's wheels, which must not be published.
    environments = {path.parent for path in files if path.name == "pyvenv.cfg"} - {folder}
    files = [path for path in files if environments.isdisjoint(path.parents)]
    wheels = [path for path in files if _WHEEL.fullmatch(path.relative_to(folder).as_posix())]
    if wheels:
        items = [item for path in wheels if not is_result(path) for item in discover(path).items]
        for other in sorted(filter(_PACKAGE.search, os.listdir(folder))) if items else ():
            found.warnings.append(f"{shown(other)} is not a wheel, and was not copied")
        message = f"{shown(folder)} holds no wheel but those in {shown(output)}"
        hint = "name that folder as the input, and another for the results"
    elif built := [path for path in sorted(output.glob("*.whl")) if not _is_our_zip(path)]:
        # Most back ends write the wheel to dist/, and leave only its parts in build/.
        items, message = [], f"{shown(folder)} holds no wheel, and {shown(built[0])} is not shrunk"
        hint = "name the folder of the built wheels as the input, and another for the results"
    else:
        others = {path for path in files if not is_result(path)}
        items = [
            item
            for item in (discover(folder).items if others else ())
            if not isinstance(item, Source) or (_is_wanted(item) and item.path in others)
        ]
        others -= {item.path for item in items if isinstance(item, Source)}
        if others and any(isinstance(item, Source) for item in items):
            first = min(others, key=lambda path: (not path.is_symlink(), path))
            count = counted(len(others), "other file or link", "other files and links")
            found.warnings.append(
                f"only zips and binaries were copied, and not {count}, such as {shown(first)}"
            )
        message = f"{shown(folder)} holds no wheel, zip or binary"
        hint = "check that the build wrote there"
    _add(items or [InputError(message, hint)], output, found)


def _is_wanted(source: Source) -> bool:
    """Data formats can be zips too, and some have to stay as they are."""
    if source.kind == "zip":
        return source.path.suffix.lower() == ".zip"
    return source.kind in (*STRIPPED_KINDS, *NOT_STRIPPED)


def _add(items: Iterable[Source | InputError], output: Path, found: Plan) -> None:
    for item in items:
        if isinstance(item, InputError):
            found.errors.append(item)
        elif item.kind not in ("zip", *STRIPPED_KINDS, *NOT_STRIPPED):
            message = f"{shown(item.path)} is not a wheel, a zip or a binary"
            found.errors.append(InputError(message, "shrink takes only those"))
        else:
            place = item.path.parts[-1 - item.name.count("/") :]
            found.jobs.append(Job(item, item.name, output.joinpath(*place)))


def _is_replaceable(job: Job) -> bool:
    """Swapped arguments must not cost the only build that has symbols."""
    if job.source.kind == "directory":
        return is_earlier_result(job.target)
    with suppress(OSError, ValueError, ContentError):
        kind = sniff(head_of(job.target)) if job.target.is_file() else None
        if kind == job.source.kind == "zip":
            return _is_our_zip(job.target)
        if kind == job.source.kind:
            old, new = mapped(job.target), mapped(job.source.path)
            return old == new or (kind in STRIPPED_KINDS and has_nothing_to_strip(kind, old))
    return False


def _is_our_zip(path: Path) -> bool:
    faults = OSError, ValueError, NotImplementedError, zipfile.BadZipFile
    with suppress(*faults), zipfile.ZipFile(path) as archive:
        return all(entry.create_version == OUR_VERSION for entry in archive.infolist())
    return False
