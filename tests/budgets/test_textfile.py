import pytest

from sizeguard.errors import InputError
from sizeguard.system.text import read_text

TEXT = '# café\nname = "größe"\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_form_reads_the_same(tmp_path, encoding, mark, newline):
    (tmp_path / "f").write_bytes((mark + TEXT.replace("\n", newline)).encode(encoding))
    assert read_text(tmp_path / "f") == TEXT


def test_windows_accents_are_read(tmp_path):
    (tmp_path / "f").write_bytes(TEXT.encode("cp1252"))
    assert read_text(tmp_path / "f") == TEXT


@pytest.mark.parametrize("data", [b"\x7fELF\2\1\1\0\0\0", TEXT.encode("utf-16")[:-1]])
def test_what_is_not_text_is_refused(tmp_path, data):
    (tmp_path / "f").write_bytes(data)
    with pytest.raises(InputError, match="f is not text"):
        read_text(tmp_path / "f")


def test_a_missing_file_and_a_directory_are_named(tmp_path):
    with pytest.raises(InputError, match="f does not exist"):
        read_text(tmp_path / "f")
    with pytest.raises(InputError, match="cannot be read"):
        read_text(tmp_path)
