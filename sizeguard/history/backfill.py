"""Find old release wheels, with the version and date of each."""

import zipfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from sizeguard.errors import ContentError, InputError
from sizeguard.history.layout import record_folder
from sizeguard.history.ordering import UNDATED
from sizeguard.history.provenance import Provenance
from sizeguard.inputs.discovery import walk
from sizeguard.snapshot.model import Problem
from sizeguard.system.files import shown, unreadable


def releases_in(folder: Path) -> tuple[list[tuple[Path, Provenance]], list[Problem]]:
    """The wheels at any depth in version order, and a problem for each that has no version."""
    try:
        wheels = [path for path in walk(folder) if path.suffix == ".whl"]
    except OSError as error:
        raise unreadable(folder, error) from error
    except ContentError as error:
        raise error.about(shown(folder)) from error
    if not wheels:
        raise InputError(f"{shown(folder)} holds no wheels", "download the releases into it")
    found, problems = [], []
    for path in sorted(wheels):
        try:
            version = parse_wheel_filename(path.name)[1]
            record_folder(str(version), backfilled=True)
            found.append((version, path))
        except (InvalidWheelFilename, InvalidVersion, ContentError):
            hint = "give it back its name, NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
            problems.append(Problem(f"{shown(path)} has no version in its name", hint))
    releases = [
        (path, Provenance(str(version), _built(path), backfilled=True))
        for version, path in sorted(found)
    ]
    return releases, problems


def _built(wheel: Path) -> datetime:
    """The time of its newest member. A zip has no time zone, and build machines run on UTC."""
    dates = [UNDATED]
    # Measuring says what is wrong with a wheel that does not open.
    with (
        suppress(OSError, ValueError, NotImplementedError, zipfile.BadZipFile),
        zipfile.ZipFile(wheel) as archive,
    ):
        for stamp in {member.date_time for member in archive.infolist()}:
            with suppress(ValueError):
                dates.append(datetime(*stamp, tzinfo=UTC))
    return max(dates)
