"""The folder that gets the best wheel, the patch, the result and the logs."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from sizeguard.errors import InputError, SizeguardError
from sizeguard.snapshot.documents import read_document, to_json
from sizeguard.system.files import replacing, same_file, shown, write_atomically
from sizeguard.tuning.result import PAGE, PATCH, RESULT, TuneResult

_OWN_NAME = re.compile(r"[\w.+!-]{1,251}\.(whl|log)", re.ASCII)  # no other file is deleted


class OutputFolder:
    """It replaces the files of an earlier run, and no others."""

    def __init__(self, path: Path, project: Path) -> None:
        self.path, self._wheel = path, ""  # the one that is ours to replace
        self._saved: Path | None = None
        if (os.path.lexists(path) and not path.is_dir()) or same_file(path, project):
            what = "the project itself" if path.is_dir() else "not a folder"
            raise SizeguardError(
                f"{shown(path)} is {what}", "give the results a folder of their own"
            )
        self._stale_logs: list[str] = []
        with suppress(InputError):
            earlier = read_document(path / RESULT, TuneResult, "result of tune")
            logs = (Path(trial.log).name for trial in earlier.trials if trial.log)
            self._wheel = "".join(filter(_OWN_NAME.fullmatch, [Path(earlier.wheel).name]))
            self._stale_logs = list(filter(_OWN_NAME.fullmatch, logs))
        for name in () if self._wheel else (RESULT, PATCH, PAGE):
            self.require_free(name)

    def require_free(self, name: str) -> None:
        if name != self._wheel and os.path.lexists(self.path / name):
            raise SizeguardError(
                f"{shown(self.path / name)} is no earlier result, and tune would write over it",
                "name another folder for the results, or delete that file",
            )

    def log(self, number: int, name: str) -> Path:
        folder = self.path / "logs"
        while self._stale_logs:
            (folder / self._stale_logs.pop()).unlink(missing_ok=True)
        log = folder / f"{number:02}-{'-'.join(re.findall(r'[A-Za-z0-9]+', name))}.log"
        write_atomically(log, b"")
        return log.absolute()

    def named(self, log: Path) -> str:
        return f"{log.parent.name}/{log.name}"

    def save(self, result: TuneResult, wheel: Path | None = None, patch: str = "") -> None:
        if wheel and wheel != self._saved:
            self.require_free(wheel.name)
            with wheel.open("rb") as content, replacing(self.path / wheel.name) as file:
                shutil.copyfileobj(content, file)
            # A version from git can change with the patch, and the wheel's name with it.
            for stale in {self._wheel, PAGE, PATCH} - {wheel.name, ""}:
                (self.path / stale).unlink(missing_ok=True)
            if patch:
                write_atomically(self.path / PATCH, patch.encode(errors="surrogateescape"))
            self._wheel, self._saved = wheel.name, wheel
        write_atomically(self.path / RESULT, to_json(result))
