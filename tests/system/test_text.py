import json
import zipfile

import pytest
from support.paths import FIXTURE_BIN
from support.wheels import make_wheel

from sizeguard import BudgetError, InputError, load_budgets, load_measurements, measure, to_json
from sizeguard.system.text import read_text

TEXT = '# café\nname = "größe"\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_form_reads_the_same(tmp_path, encoding, mark, newline):
    (tmp_path / "f").write_bytes((mark + TEXT.replace("\n", newline)).encode(encoding))
    assert read_text(tmp_path / "f") == TEXT


@pytest.mark.parametrize("encoding", ["gbk", "shift_jis", "cp949", "big5"])
@pytest.mark.parametrize(
    "line", ['files.deny = ["a", "秘密/"]', 'labels."秘密" = "a"', 'labels.reason = "秘密"', "秘密"]
)
def test_a_stray_byte_that_could_change_a_verdict_is_refused(tmp_path, encoding, line):
    text = f'# 秘密\n[[budget]]\nname = "b"\n{line}\nmax.file_size = 1\n'
    (tmp_path / "b.toml").write_bytes(text.encode(encoding))
    with pytest.raises(BudgetError, match=r"b\.toml:4: ") as refusal:
        load_budgets(tmp_path / "b.toml")
    assert refusal.value.line == 4
    assert b"UTF-8" in (refusal.value.message + refusal.value.hint).encode()


PROJECT = """\
[project]
authors = [{ name = "Ren\udce9" }]
[[tool.sizeguard.budget]]  # caf\udce9
name = "b"
max.file_size = 20  # gr\udcf6\udcdfe
[[tool.sizeguard.budget.raises]]
rule = "max.file_size"
date = 2025-01-01
old = 10
new = 20
reason = "d\udce9j\udce0"
"""


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_other_stray_bytes_do_no_harm_and_an_edit_keeps_them(sizeguard, tmp_path, encoding, mark):
    codec = encoding, "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    file, library = tmp_path / "pyproject.toml", FIXTURE_BIN / "libsample.so"
    before = (mark + PROJECT).replace("\n", "\r\n")
    file.write_bytes(before.encode(*codec))
    (finding,) = sizeguard("check", library, "--format", "json", cwd=tmp_path).json["findings"]
    assert (finding["status"], finding["raises"][0]["reason"]) == ("fail", "d\ufffdj\ufffd")
    accepted = sizeguard("budget", "accept", library, "--reason", "秘密", cwd=tmp_path)
    assert accepted.code == 0, accepted.err
    after = file.read_bytes().decode(*codec)
    start, end = before.split("= 20  #")
    assert after.startswith(start)
    assert end in after
    assert after.endswith('reason = "秘密"\r\n')


def test_measurements_refuse_a_stray_byte_only_in_a_name_or_unit(tmp_path):
    def saved(**fields):
        entries = [{"name": "a", "unit": "ms", "value": 1} | fields]
        (tmp_path / "m").write_text(json.dumps(entries, ensure_ascii=False, indent=1), "cp1252")
        return tmp_path / "m"

    assert list(load_measurements(saved(extra="café"))) == ["a"]
    with pytest.raises(InputError, match="has a name on line 3 that is not UTF-8"):
        load_measurements(saved(name='"durée'))
    with pytest.raises(InputError, match="has a unit on line 4 that is not UTF-8"):
        load_measurements(saved(unit="µs"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_snapshot_opens_in_every_unicode_form(tmp_path, encoding):
    saved = to_json(measure(FIXTURE_BIN / "libdep.so", labels={"größe": "秘密"}))
    (tmp_path / "s").write_bytes(saved.decode().encode(encoding))
    assert to_json(measure(tmp_path / "s")) == saved


@pytest.mark.parametrize(("name", "encoding"), [("秘密", "utf-8"), ("größe", "cp437")])
def test_a_name_without_the_zips_utf8_flag_is_matched(sizeguard, tmp_path, name, encoding):
    raw = name.encode(encoding)
    archive = make_wheel(tmp_path / "a.zip", {"X" * len(raw) + "/key": b""}, zipfile.ZIP_STORED)
    archive.write_bytes(archive.read_bytes().replace(b"X" * len(raw), raw))
    budget = f'[[budget]]\nname = "b"\nfiles.deny = ["{name}/"]\n'
    (tmp_path / "budgets.toml").write_text(budget, "utf-8")
    result = sizeguard("check", archive, "--format", "json", cwd=tmp_path)
    assert (result.code, result.json["findings"][0]["offenders"]) == (1, [f"{name}/key"])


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
