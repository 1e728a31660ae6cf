"""What an index, the network and the cache can do to a download."""

import io
import os
import pty
import socket
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support import command
from support.index import HERE, TOKEN, WINDOWS, isolated, release

pytestmark = pytest.mark.slow

PASSWORD = "pass-81d7aa"
OLD, NEW = f"demo-1.0-{HERE}.whl", f"demo-2.0-{HERE}.whl"


def taken(result):
    assert result.code == 0, result.err
    return [artifact["name"] for artifact in result.json["artifacts"]]


def refusal(result):
    assert (result.code, result.out) == (2, ""), result.err
    return result.err


@pytest.mark.parametrize("speaks_json", [False, True], ids=["html", "json"])
def test_yanked_files_and_pre_releases_are_passed_over(run, index, speaks_json):
    for version in ("3.0", "4.0", "5.0rc1"):
        release(index.folder, version)
    index.speaks_json = speaks_json
    index.yanked = {"3.0": "broken", "4.0": "It crashes.\n\nSorry"}
    index.requires_python = {"2.0": ">=3.99"}  # nothing is run, so this does not matter
    result = run("report pypi:Demo --format json")
    assert taken(result) == index.downloads == [NEW]
    assert result.err.splitlines() == [
        f"note: downloading {NEW}",
        f"note: pypi:Demo is {NEW}, the newest release",
    ]


def test_a_pin_takes_a_yanked_file_or_a_pre_release(run, index):
    candidate = release(index.folder, "3.0rc1")
    index.yanked = {"2.0": f"It crashes.\nTake this: {index.url}/{OLD}\ninstead"}
    result = run("report pypi:demo==2 pypi:demo==3.0rc1 --format json")
    assert taken(result) == [NEW, candidate.name]
    assert f"is {NEW}, which is yanked" in result.err


def test_with_no_ordinary_release_a_pre_release_is_taken_and_a_yanked_one_suggested(run, index):
    index.yanked = {"1.0": "no", "2.0": "no"}
    error = refusal(run("report pypi:demo"))
    assert "every release is yanked" in error
    assert "pypi:demo==2.0" in error
    candidate = release(index.folder, "10.0rc1")
    assert taken(run("report pypi:demo --format json")) == [candidate.name]


def test_a_find_links_folder_serves_other_platforms_and_pythons(run, index):
    names = [
        release(index.folder, "1.5", tags).name
        for tags in ("cp313-cp313t-win_amd64", "cp313-cp313t-macosx_11_0_arm64")
    ]
    release(index.folder, "1.5", "cp313-cp313-win_amd64")
    line = "report pypi:demo --platform win_amd64 --platform macos-arm64 --python-version 3.13t"
    result = run(f"{line} --format json", no_index=1, find_links=index.folder, no_binary=":all:")
    assert sorted(taken(result)) == sorted(names)
    assert result.err.count("the nearest release with such a wheel") == 2
    assert index.requests == []


def test_the_right_password_works_and_is_kept_nowhere(run, index, work, cache):
    index.login = f"ann:{PASSWORD}"
    url = index.url.replace("//", f"//{index.login}@")
    result = run(
        "history record pypi:demo --store sizes --commit abcd --date 2025-01-01", index_url=url
    )
    assert (result.code, index.downloads) == (0, [NEW]), result.err
    paths = [*cache.rglob("*"), *work.rglob("*")]
    kept = b"".join(bytes(p) + (p.read_bytes() if p.is_file() else b"") for p in paths)
    kept += (result.out + result.err).encode()
    assert NEW.encode() in kept
    assert PASSWORD.encode() not in kept
    assert TOKEN.encode() not in kept


@pytest.mark.parametrize("login", ["", f"ann:{PASSWORD}@", f"{PASSWORD}@"])
def test_a_wrong_or_missing_password_is_named_as_the_cause(run, index, work, login):
    index.login = "ann:another"
    line = "check pypi:demo --format json -o result.json --junit junit.xml"
    result = run(line, index_url=index.url.replace("//", f"//{login}"))
    assert f"http://{index.address} could not be read: it refused the cred" in refusal(result)
    written = (work / "result.json").read_text() + (work / "junit.xml").read_text()
    assert "HTTP 401" in written
    assert PASSWORD not in written + result.err
    assert TOKEN not in written


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [("demo", 500, "could not be read"), (NEW, 502, f"{NEW} could not be downloaded")],
    ids=["listing", "download"],
)
def test_a_server_error_is_named(run, index, path, status, words):
    index.statuses[path] = status
    assert f"{words}: it answered HTTP {status}" in refusal(run("report pypi:demo"))


def test_only_a_pin_is_taken_from_another_source_when_an_index_fails(run, index):
    index.statuses["demo"] = 503
    assert "HTTP 503" in refusal(run("report pypi:demo", find_links=index.folder))
    assert taken(run("report pypi:demo==1.0 --format json", find_links=index.folder)) == [OLD]


@pytest.mark.parametrize(
    ("hashes", "metadata"),
    [(True, False), (False, False), (False, True)],
    ids=["hash", "no hash", "no hash, and pip does not open it"],
)
def test_a_cut_download_is_refused_and_not_kept(run, index, cache, hashes, metadata):
    index.hashes, index.serves_metadata, index.halfway = hashes, metadata, lambda: False
    error = refusal(run("report pypi:demo"))
    assert f"{NEW} could not be downloaded: the download is cut short" in error
    assert [path for path in cache.rglob("*") if path.is_file()] == []


def test_jobs_share_a_cache_that_then_works_offline_and_mends_itself(run, index, cache):
    line = "report pypi:demo==2.0 --format json"
    both = threading.Barrier(2, timeout=120)
    index.halfway = lambda: both.wait() >= 0
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(run, [line] * 2)
    assert taken(first) == [NEW]
    assert first.out == second.out
    assert sorted(p.name for p in cache.rglob("*") if p.is_file()) == [NEW, "files.json"]

    index.halfway, index.requests = lambda: True, []
    assert run(line).out == first.out
    assert index.requests == []
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/{TOKEN}"
        assert run(line, index_url=url).out == first.out
        error = refusal(run("report pypi:demo", index_url=url))
        assert "could not be read: Connection refused" in error

    for damaged, downloads in (("files.json", []), (NEW, [NEW])):
        (file,) = cache.rglob(damaged)
        file.write_bytes(file.read_bytes()[:100])
        assert run(line).out == first.out
        assert index.downloads == downloads

    (cache / "mine.txt").touch()
    assert run("cache").out.startswith("1 wheel, ")
    assert run("cache --clear").out.startswith("Deleted 1 wheel, ")
    assert list(cache.iterdir()) == [cache / "mine.txt"]


def test_a_cached_wheel_that_is_spoiled_within_is_not_measured(run, cache):
    assert run("report pypi:demo==2.0").code == 0
    (file,) = cache.rglob(NEW)
    content = bytearray(file.read_bytes())
    content[2000] ^= 1
    file.write_bytes(content)
    result = run("report pypi:demo==2.0")
    assert result.code == 2
    assert str(file) in result.err


def test_a_wheel_uploaded_after_its_release_was_cached_is_found(run, index):
    line = "report pypi:demo==2.0 --format json --platform win_amd64"
    assert taken(run(line)) == [f"demo-2.0-{WINDOWS}.whl"]
    late = release(index.folder, "2.0", "cp39-abi3-macosx_11_0_arm64")
    assert late.name in taken(run(f"{line} --platform macos-arm64"))


def test_a_source_release_is_neither_fetched_nor_built(run, index, tmp_path):
    script = f"open({str(tmp_path / 'built')!r}, 'w')".encode()
    with tarfile.open(index.folder / "demo-3.0.tar.gz", "w:gz") as sdist:
        member = tarfile.TarInfo("demo-3.0/setup.py")
        member.size = len(script)
        sdist.addfile(member, io.BytesIO(script))
    assert "pypi:demo==3.0 is published as source only" in refusal(run("report pypi:demo==3.0"))
    requirements = tmp_path / "requirements.txt"
    requirements.write_text(str(index.folder / "demo-3.0.tar.gz"))
    result = run("report pypi:demo --format json", no_binary="demo", requirement=requirements)
    assert taken(result) == index.downloads == [NEW]
    assert not (tmp_path / "built").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("pypi:absent", "no index has a project named absent"),
        ("pypi:demo==7", "demo has no release 7\nhint: the newest are 1.0, 2.0"),
        ("pypi:demo --platform win_arm64", "has no wheel for windows-aarch64"),
        ("pypi:demo>=1", "write pypi:NAME or pypi:NAME==VERSION"),
        ("pypi:--pre", "names no published release"),
        ("pypi:demo --python-version three", "is no Python version"),
        ("budgets.toml --platform win_amd64", "and --with-deps only"),
    ],
)
def test_what_does_not_exist_is_refused(run, arguments, words):
    assert words in refusal(run(f"report {arguments}"))


def test_a_terminal_shows_a_bar_while_the_download_runs(index, cache):
    release(index.folder, "3.0", padding=2_000_000)
    seen = threading.Event()
    index.halfway = lambda: seen.wait(60)
    env = command.environment(isolated(cache, index_url=index.url) | {"TERM": "xterm"})
    env["COLUMNS"] = "160"
    ours, theirs = pty.openpty()
    arguments = [sys.executable, "-m", "sizeguard", "report", "pypi:demo"]
    with subprocess.Popen(arguments, env=env, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # how Linux says that the other end is closed
            while chunk := os.read(ours, 4096):
                screen += chunk
                if any(b" %d%%" % share in screen for share in range(30, 51)):
                    seen.set()
    os.close(ours)
    assert (process.returncode, seen.is_set()) == (0, True), screen
    assert f"Downloading demo-3.0-{HERE}.whl".encode() in screen


def test_the_pip_of_this_machine_fetches_a_real_wheel(sizeguard, cache):
    line = "report pypi:markupsafe==3.0.2 --platform win_amd64 --python-version 3.12 --format json"
    result = sizeguard(*line.split(), env={"SIZEGUARD_CACHE_DIR": cache})
    assert taken(result) == ["MarkupSafe-3.0.2-cp312-cp312-win_amd64.whl"]
    assert [binary["format"] for binary in result.json["artifacts"][0]["binaries"]] == ["pe"]
