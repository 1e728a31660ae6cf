"""Details are kept in chunks of bounded size, and come back whole."""

import gzip
import json
import random
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace
from support import real_wheels, snapshots
from support.paths import DEMO_WHEEL
from support.repositories import git

from sizeguard import measure
from sizeguard.errors import InputError
from sizeguard.history import chunks
from sizeguard.history.provenance import Provenance
from sizeguard.history.recording import record_build
from sizeguard.history.store import open_store
from sizeguard.snapshot.model import Nested

WHEN = Provenance("a" * 40, datetime(2025, 1, 1, tzinfo=UTC))


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    git(tmp_path, "init", "-b", "main")
    monkeypatch.chdir(tmp_path)


def library(path="pkg/libx.so", *, seed=0, count=4000, **fields):
    chance = random.Random(seed)
    names = [f"é_{chance.getrandbits(96):x}" for _ in range(count)]
    return snapshots.binary(path, exports=[], internal=names, **fields)


def stored(*artifacts, spec="sizes"):
    record_build(open_store(spec), snapshots.snapshot(*artifacts), WHEN)
    store = open_store(spec)
    records, problems = store.records()
    assert not problems
    return store, records[-1]


def blob_sizes(folder):
    return [int(n) for n in git(folder, "ls-tree", "-rl", "sizes").split()[3::5]]


def chunk_files(folder, label):
    return sorted(folder.glob(f"sizes/pieces/*/*.{label}.*"))


@pytest.mark.parametrize("spec", ["sizes", "git:sizes"])
def test_a_measured_wheel_comes_back_whole(spec):
    snapshot = measure(DEMO_WHEEL)
    store, record = stored(*snapshot.artifacts, spec=spec)
    assert store.details(record) == snapshot


@pytest.mark.parametrize(
    "artifact",
    [
        pytest.param(snapshots.wheel(library()), id="many symbols"),
        pytest.param(snapshots.wheel(snapshots.binary(exports=["x" * 99_000])), id="a long name"),
        pytest.param(snapshots.wheel(library(imports={"a.so": ["f"] * 30_000})), id="many imports"),
        pytest.param(snapshots.wheel(files=map(str, range(2000))), id="many members"),
        pytest.param(
            snapshots.wheel(*(snapshots.binary(f"{n}.o", size=n) for n in range(1, 80))),
            id="many binaries",
        ),
    ],
)
def test_no_blob_is_larger_than_a_chunk(tmp_path, monkeypatch, artifact):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4096)
    store, record = stored(artifact, spec="git:sizes")
    assert max(blob_sizes(tmp_path)) == 4096
    assert store.details(record).artifacts == [artifact]
    assert not record_build(store, snapshots.snapshot(artifact), WHEN)


@pytest.mark.slow
def test_a_pyarrow_wheel_has_no_blob_over_25_mib(tmp_path):
    snapshot = measure(real_wheels.download("pyarrow==18.1.0", "manylinux_2_28_x86_64"))
    store, record = stored(*snapshot.artifacts, spec="git:sizes")
    sizes = blob_sizes(tmp_path)
    assert max(sizes) <= 25 << 20 < sum(sizes)
    assert store.details(record) == snapshot


def test_equal_binaries_are_stored_once_wherever_they_lie(tmp_path):
    moved = library("other/liby.so", metrics={"compressed_size": 7})
    one = snapshots.wheel(library(), name="a.zip")
    other = snapshots.wheel(moved, name="b.zip", nested=Nested([library("x.jar!/libz.so")]))
    store, record = stored(one, other)
    assert (len(chunk_files(tmp_path, "binary")), len(chunk_files(tmp_path, "name"))) == (1, 1)
    assert store.details(record).artifacts == [one, other]
    assert "é_" not in repr(record)


def test_builds_share_a_large_field_that_has_not_changed(tmp_path):
    stored(snapshots.wheel(library()))
    stored(snapshots.wheel(library(size=2000)))
    assert (len(chunk_files(tmp_path, "binary")), len(chunk_files(tmp_path, "name"))) == (2, 1)


def test_only_the_artifacts_asked_for_are_read(tmp_path):
    one, other = (snapshots.wheel(library(seed=n), name=f"{n}.zip") for n in (0, 1))
    stored(one)
    (names,) = chunk_files(tmp_path, "name")
    store, record = stored(one, other)
    names.unlink()
    assert store.details(record, [1]).artifacts == [other]
    with pytest.raises(InputError, match=f"{names.name}, which is missing"):
        store.details(record, [0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [(gzip.compress(b'["x"]'), "does not match its checksum"), (b"\x1f\x8b\x08", "cut short")],
    ids=["changed", "cut"],
)
def test_a_damaged_chunk_is_named_and_mended_by_recording_again(tmp_path, content, cause):
    wheel = snapshots.wheel(library())
    store, record = stored(wheel)
    (names,) = chunk_files(tmp_path, "name")
    names.write_bytes(content)
    with pytest.raises(InputError, match=f"{names.name}, which .*{cause}"):
        store.details(record)
    assert stored(wheel)[1] == record
    assert store.details(record).artifacts == [wheel]


@pytest.mark.parametrize(
    "fields", [{}, {"artifact": ["../../x"]}, {"../x": ["0" * 64]}, {"artifact": []}]
)
def test_an_index_that_names_no_sound_chunks_is_refused(tmp_path, fields):
    store, record = stored(snapshots.wheel(library()))
    (file,) = tmp_path.glob("sizes/details/*/*/*snapshot*")
    index = json.loads(gzip.decompress(file.read_bytes()))
    index["artifacts"][0]["fields"] = fields
    content = json.dumps(index).encode()
    digest = chunks.digest_of(content)
    forged = file.parents[2] / digest[:2] / digest[2:] / file.name
    forged.parent.mkdir(parents=True)
    forged.write_bytes(gzip.compress(content))
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        store.details(replace(record, details=digest))


def test_a_record_that_names_the_details_of_another_build_is_refused():
    _, one = stored(snapshots.wheel(name="a.zip"))
    store, other = stored(snapshots.wheel(name="b.zip"))
    assert store.details(other).artifacts[0].name == "b.zip"
    with pytest.raises(InputError, match="is of another build"):
        store.details(replace(one, details=other.details))


def test_a_commit_is_exported_as_a_snapshot(tmp_path, sizeguard):
    old, new = (snapshots.wheel(library(size=n, count=2), name="a.zip") for n in (10, 20))
    other = snapshots.wheel(name="b.zip")
    for artifact in (old, other, new):
        stored(artifact)
    done = sizeguard(
        "history", "export", "--store", "sizes", "--format", "snapshot", "-o", "s.json"
    )
    assert done.code == 0, done.err
    found = {a.name: a.metrics for a in measure("s.json").artifacts}
    assert found == {"a.zip": new.metrics, "b.zip": other.metrics}
    with pytest.raises(InputError, match="only the index") as raised:
        measure(next(tmp_path.glob("sizes/details/*/*/*snapshot*")))
    assert "--format snapshot" in raised.value.hint
