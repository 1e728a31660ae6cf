"""The wheels and zips that `shrink` writes, and those that it refuses."""

import hashlib
import io
import random
import zipfile

import pytest
from support.loaders import loaded
from support.paths import FIXTURE_BIN
from support.schemas import validate
from support.shrunk import INFO, NAME, assert_valid_wheel, contents, recorded, row
from support.wheels import make_wheel

from sizeguard import InputError, shrink
from sizeguard.shrinking import archive
from sizeguard.system import limits

LIBRARY = (FIXTURE_BIN / "libsample-dwarf.so").read_bytes()
TEXT = "".join(f"value_{n} = {n * n % 977}\n" for n in range(2000)).encode()
MEMBERS = {"p/": b"", "p/a, b.py": TEXT, "p/empty": b"", "p/größe.so": LIBRARY}
RECORD = f"{INFO}/RECORD"


@pytest.fixture
def shrunk(tmp_path):
    """`shrunk(members)` returns the result and the written file."""

    def shrunk(members, name=NAME, compression=zipfile.ZIP_DEFLATED, **options):
        source = make_wheel(tmp_path / "in" / name, members, compression)
        (result,) = shrink(source, tmp_path / "out", **options).artifacts
        return result, tmp_path / "out" / name

    return shrunk


def test_a_wheel_keeps_all_but_its_symbols(tmp_path, sizeguard):
    source, when = tmp_path / NAME, (2021, 3, 4, 5, 6, 58)
    with zipfile.ZipFile(source, "w") as wheel:
        for number, (name, content) in enumerate(recorded(MEMBERS).items()):
            entry = zipfile.ZipInfo(name, when)
            entry.external_attr, entry.extra = (0o100750 + number) << 16, b"UT\5\0\1time"
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    before = source.read_bytes()
    result = sizeguard("shrink", source, "-o", tmp_path / "out", "--format", "json")
    validate(result.json, "shrink")
    (item,), target = result.json["artifacts"], tmp_path / "out" / NAME
    assert (result.code, source.read_bytes()) == (0, before)
    assert_valid_wheel(target)
    assert sum(item["gains"].values()) == len(before) - target.stat().st_size
    assert min(item["gains"]["stripping"], item["gains"]["recompressing"]) > 0
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target) as new:
        for was, now in zip(old.infolist(), new.infolist(), strict=True):
            kept = ("filename", "date_time", "external_attr", "create_system", "extra")
            assert [getattr(was, field) for field in kept] == [
                getattr(now, field) for field in kept
            ]
            assert now.compress_size <= was.compress_size
        assert new.read("p/a, b.py") == TEXT
        assert loaded(new.read("p/größe.so")) == loaded(LIBRARY)
        assert b".debug_info" not in new.read("p/größe.so")


def test_the_bytes_depend_on_nothing_but_the_input_and_are_final(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "PART_SIZE", 9000)
    source = make_wheel(tmp_path / NAME, recorded({**MEMBERS, "p/b.py": TEXT * 2}))
    shrink(source, tmp_path / "one")
    shrink(source, tmp_path / "many", jobs=3)
    (again,) = shrink(tmp_path / "one", tmp_path / "again").artifacts
    assert len({(tmp_path / name / NAME).read_bytes() for name in ("one", "many", "again")}) == 1
    assert (again.stripped, again.old_size) == ([], again.new_size)
    assert_valid_wheel(tmp_path / "one" / NAME)


def test_a_member_that_was_packed_better_keeps_its_stream(tmp_path, monkeypatch):
    source = make_wheel(tmp_path / NAME, recorded({"p/a.py": TEXT}))
    shrink(source, tmp_path / "best")
    monkeypatch.setattr(archive, "PART_SIZE", 500)  # which packs far worse
    (result,) = shrink(tmp_path / "best", tmp_path / "out").artifacts
    assert result.new_size == result.old_size


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_other_methods_become_what_installers_read(shrunk, method):
    noise = random.Random(1).randbytes(3000)
    _, target = shrunk(recorded({**MEMBERS, "p/noise": noise}), compression=method)
    assert_valid_wheel(target)
    with zipfile.ZipFile(target) as wheel:
        assert [wheel.getinfo(name).compress_type for name in ("p/a, b.py", "p/noise")] == [8, 0]


def test_a_streamed_wheel_loses_the_descriptors_and_comments_that_pypi_refuses(tmp_path):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    with zipfile.ZipFile(pipe := Pipe(), "w") as wheel:
        wheel.comment = b"built today"
        for name, content in recorded(MEMBERS).items():
            entry = zipfile.ZipInfo(name)
            entry.comment = b"a file"
            with wheel.open(entry, "w", force_zip64=True) as file:
                file.write(content)
    assert b"PK\7\x08" in pipe.getvalue()
    (tmp_path / NAME).write_bytes(pipe.getvalue())
    shrink(tmp_path / NAME, tmp_path / "out")
    assert_valid_wheel(tmp_path / "out" / NAME)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda text: text.replace("\n", "\r\n") + "\r\n",
        lambda text: "\ufeff" + text.replace('"p/empty', '"p\\empty'),
        lambda text: text.replace(",0\n", "=,\n") + "p/,,\n",
        lambda text: text.replace(row("p/empty", b""), "p/empty,,\n"),
        lambda text: text.replace(
            row("p/empty", b""), f"p/empty,md5={hashlib.md5().hexdigest()},0\n"
        ),
    ],
    ids=["crlf", "backslash", "padding", "no hash", "hex md5"],
)
def test_a_record_as_other_tools_write_it_comes_out_exact(shrunk, spelled):
    members = recorded(MEMBERS)
    assert_valid_wheel(shrunk(members | {RECORD: spelled(members[RECORD].decode()).encode()})[1])


def without(members, name):
    return {path: content for path, content in members.items() if path != name}


WHOLE = recorded(MEMBERS)
REFUSED = {
    "is damaged: p/größe.so does not have the hash": WHOLE | {"p/größe.so": LIBRARY + b"!"},
    "is damaged: its RECORD does not list p/new.py": WHOLE | {"p/new.py": b""},
    "is damaged: it lacks p/empty": without(WHOLE, "p/empty"),
    "is damaged: it has no .dist-info": without(WHOLE, RECORD),
    "is damaged: it has more than one": WHOLE | {"q-1.dist-info/RECORD": b""},
    f"is damaged: {RECORD} cannot be read": WHOLE | {RECORD: b"\xff,,"},
    f"is damaged: {RECORD} is far too long": WHOLE | {RECORD: bytes(2 << 20)},
    "is damaged: no file can be installed": recorded({"../up.py": b""}),
    "is signed": WHOLE | {f"{RECORD}.jws": b"{}"},
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_damaged_or_signed_wheel_is_refused_by_name(shrunk, tmp_path, message):
    with pytest.raises(InputError, match=f"{NAME} {message}"):
        shrunk(REFUSED[message])
    assert list(tmp_path.glob("out/*")) == []


@pytest.mark.parametrize("damage", ["cut", "flipped", "twice"])
def test_a_bad_wheel_does_not_stop_the_others(tmp_path, sizeguard, damage):
    make_wheel(tmp_path / "in" / NAME, WHOLE)
    bad = make_wheel(
        tmp_path / "in" / "bad-1-py3-none-any.whl", recorded({"p/a": TEXT, "p/b": b""})
    )
    data = bad.read_bytes()
    flipped = data[:500] + bytes([data[500] ^ 1]) + data[501:]
    bad.write_bytes(
        {"cut": data[:-40], "flipped": flipped, "twice": data.replace(b"p/b", b"p/a")}[damage]
    )
    result = sizeguard("shrink", "in", "-o", "out", cwd=tmp_path)
    assert (result.code, result.err.count("error: in/bad-1-py3-none-any.whl")) == (2, 1)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [NAME]


def test_what_cannot_be_proved_safe_is_left_alone_with_its_reason(shrunk):
    other = (FIXTURE_BIN / "libsample.so").read_bytes()
    members = {
        "p/listed.so": other,
        "p/manifest.json": f'{{"sum": "{hashlib.sha256(other).hexdigest().upper()}"}}'.encode(),
        "p/libcrypto.so.3": LIBRARY,
        "p/.libcrypto.so.3.hmac": b"0",
        "p/libsoftokn3.so": LIBRARY,
        "p/libsoftokn3.chk": b"0",
        "p/fips.so": LIBRARY,
        "p/A.app/Contents/_CodeSignature/CodeResources": b"",
        "p/A.app/Contents/Frameworks/a.dylib": (FIXTURE_BIN / "libsample.dylib").read_bytes(),
        "p/tests/data/sample.so": LIBRARY,
        "p/kept.so": LIBRARY,
        "p/frozen": LIBRARY + b"an archive",
        "p/cut.so": LIBRARY[:-9],
        "p/x.o": (FIXTURE_BIN / "sample-elf.o").read_bytes(),
        "p/x.a": (FIXTURE_BIN / "libsample.a").read_bytes(),
    }
    result, target = shrunk(recorded(members), keep="kept.*")
    assert contents(target).items() >= members.items()
    assert {item.path[2:]: item.reason.partition(":")[0] for item in result.left_alone} == {
        "listed.so": "p/manifest.json holds its checksum",
        "libcrypto.so.3": ".libcrypto.so.3.hmac holds its checksum",
        "libsoftokn3.so": "libsoftokn3.chk holds its checksum",
        "fips.so": "OpenSSL checks a FIPS module against a stored checksum",
        "tests/data/sample.so": "it is test data",
        "A.app/Contents/Frameworks/a.dylib": "it is part of a signed bundle",
        "kept.so": "--keep names it",
        "frozen": "it has data after its last section",
        "cut.so": "it is cut short",
        "x.o": "it is an object file, and the linker needs its symbols",
        "x.a": "it is a static library, and the linker needs its symbols",
    }


def test_a_plain_zip_keeps_its_comments_links_and_the_records_of_what_it_holds(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as source:
        source.comment, link = b"a layer", zipfile.ZipInfo("link.so")
        link.external_attr, link.comment = 0o120777 << 16, b"a link"
        source.writestr("mimetype", "a/a" * 99)
        source.writestr(link, "p/größe.so")
        for name, content in (WHOLE | {"unlisted.py": TEXT}).items():
            source.writestr(name, content)
    shrink(tmp_path / "a.zip", tmp_path / "out")
    with zipfile.ZipFile(tmp_path / "out" / "a.zip") as target:
        mimetype, link = target.infolist()[:2]
        assert (target.comment, mimetype.compress_type) == (b"a layer", zipfile.ZIP_STORED)
        assert (link.external_attr >> 16, link.comment) == (0o120777, b"a link")
        stripped = target.read("p/größe.so")
        assert len(stripped) < len(LIBRARY)
        assert row("p/größe.so", stripped).replace('"', "") in target.read(RECORD).decode()


@pytest.mark.parametrize("name", ["META-INF/KEY.SF", "AndroidManifest.xml"])
def test_a_zip_that_is_signed_or_aligned_is_refused(shrunk, name):
    with pytest.raises(InputError, match=r"a\.zip is (signed|an Android)"):
        shrunk({name: b"", "lib.so": LIBRARY}, "a.zip")


def test_shrinking_does_not_make_pypi_refuse_a_wheel(shrunk, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "PYPI_RATIO_FROM", 100_000)
    members = recorded({"p/zeros": bytes(900_000), "p/a.py": TEXT})
    result, target = shrunk(members, compression=zipfile.ZIP_STORED)
    assert result.new_installed_size <= 50 * result.new_size < 50 * result.old_size / 2
    assert_valid_wheel(target)
    assert shrink(target, tmp_path / "again").artifacts[0].new_size == result.new_size
    source = make_wheel(tmp_path / NAME, members)
    assert "over 50 times its size" in shrink(source, tmp_path / "warned").warnings[0]
