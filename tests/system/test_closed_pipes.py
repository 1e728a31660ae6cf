"""Windows reports a closed pipe as EINVAL. Here its errors are acted out."""

import errno
import io
import os
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from sizeguard.errors import SizeguardError
from sizeguard.symbols import expansion
from sizeguard.system import files


class Refusing(io.BytesIO):
    def write(self, _content):
        raise OSError(errno.EINVAL, "Invalid argument")


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))


def test_append_passes_over_a_closed_pipe_but_not_over_a_file(windows, monkeypatch, tmp_path):
    monkeypatch.setattr(files, "_opened_to_add", lambda _path: Refusing())
    files.append(tmp_path / "pipe", b"text")
    (tmp_path / "file").touch()
    with pytest.raises(SizeguardError, match="file cannot be written: Invalid argument"):
        files.append(tmp_path / "file", b"text")


def test_an_invalid_name_is_no_closed_pipe(windows):
    assert not files.is_closed_pipe(OSError(errno.EINVAL, "Invalid argument", "what?.md"))


def test_elsewhere_einval_is_no_closed_pipe(monkeypatch):
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="linux"))
    assert not files.is_closed_pipe(OSError(errno.EINVAL, "Invalid argument"))


def test_a_demangler_that_has_died_is_named(windows, monkeypatch):
    monkeypatch.setattr(expansion, "_helpers", {os.getpid(): MagicMock(stdin=Refusing())})
    with pytest.raises(ChildProcessError, match="demangles names has died"):
        expansion.demangle_apart("_Z1fv")
