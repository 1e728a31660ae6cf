"""The API from several threads at once, in a script without a `__main__` guard."""

import sys

import pytest
from support import command
from support.paths import FIXTURE_BIN
from support.wheels import make_wheel

import sizeguard

pytestmark = pytest.mark.slow

PADDING = bytes(2 << 20)  # which gives a member a task of its own
SCRIPT = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import sizeguard

print("started", flush=True)
os.register_at_fork(before=lambda: os.write(1, b"forked\\n"))
sys.setswitchinterval(1e-4)
jobs, rounds = map(int, sys.argv[1:])

def everything(number):
    old, new = (sizeguard.measure(f"{(number + n) % 2}.zip", jobs=jobs or None) for n in (0, 1))
    checked = sizeguard.check(new, sizeguard.load_budgets(), base=old)
    return b"".join(map(sizeguard.to_json, (new, sizeguard.diff(old, new), checked)))

with ThreadPoolExecutor(4) as pool:
    together = list(pool.map(everything, range(rounds)))
jobs = 0
alone = [everything(0), everything(1)]
print(sum(found == alone[number % 2] for number, found in enumerate(together)), "are right")
"""


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate(("libsample.so", "libsample-gnu.so")):
        library = (FIXTURE_BIN / name).read_bytes() + PADDING
        members = {"a.so": library, "a.so.1": library, "b.txt": b"text" * 9000 * number}
        make_wheel(tmp_path / f"{number}.zip", members)
    (tmp_path / "budgets.toml").write_text(
        '[[budget]]\nname = "b"\nbinary = "*"\nmax.text_size = 1\nmax.buckets.parse.bytes = 1\n'
    )
    return tmp_path


@pytest.mark.parametrize(("jobs", "rounds"), [(0, 16), (2, 4)])
def test_four_threads_get_what_one_gets_and_nothing_is_forked(folder, jobs, rounds):
    (folder / "script.py").write_text(SCRIPT)
    result = command.run("script.py", jobs, rounds, cwd=folder, program=[sys.executable])
    assert (result.out, result.err) == (f"started\n{rounds} are right\n", "")


def test_a_call_from_within_another_leaves_it_alone(folder):
    inner = []
    outer = sizeguard.measure(
        folder / "0.zip", progress=lambda *_: inner.append(sizeguard.measure(folder / "0.zip"))
    )
    assert len(inner) > 1
    assert all(snapshot == outer for snapshot in inner)


def test_a_pools_worker_can_have_workers(folder):
    code = (
        "import multiprocessing, sizeguard\n"
        "def count(path): return len(sizeguard.measure(path, jobs=1).artifacts[0].binaries)\n"
        "with multiprocessing.get_context('fork').Pool(1) as p: print(p.map(count, ['0.zip']))"
    )
    assert command.run("-c", code, cwd=folder, program=[sys.executable]).out == "[2]\n"
