"""What a large binary gives to spare cores changes no result, and leaves no process behind."""

import os
import signal
import subprocess
import zipfile

import pytest
from support import command
from support.real_wheels import download

from sizeguard.system.forks import in_forks, meanwhile

SLEEPING_CHILD = """
import os, time
from sizeguard.system.forks import meanwhile
def work():
    os.write(1, b"started\\n")
    time.sleep(3600)
with meanwhile(work) as result:
    result()
"""
COUNTING_FORKS = "import os; os.register_at_fork(before=lambda: os.write(2, b'fork '))"
NO_FORKS = "import os\ndef refuse(): raise BlockingIOError\nos.fork = refuse"


def test_the_work_is_done_in_another_process():
    with meanwhile(lambda: (os.getppid(), bytes(1 << 20))) as result:
        assert result() == (os.getpid(), bytes(1 << 20))


@pytest.mark.parametrize("work", [lambda: 1 / 0, lambda: os.kill(os.getpid(), signal.SIGKILL)])
def test_work_that_fails_is_left_to_the_caller(work):
    with meanwhile(work) as result:
        assert result() is None


def test_the_child_ends_with_the_block():
    reading, writing = os.pipe()
    with meanwhile(lambda: (os.write(writing, b"%d" % os.getpid()), signal.pause())):
        os.close(writing)  # so that without a child the test fails, and does not wait
        child = int(os.read(reading, 32))
    os.close(reading)
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_the_child_ends_with_a_parent_that_is_killed():
    with subprocess.Popen(command.after(SLEEPING_CHILD), stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"started\n"
        parent.kill()
        assert parent.communicate(timeout=600)[0] == b""  # the child held the pipe too


HEAVY = 1 << 30


@pytest.mark.parametrize(("jobs", "processes"), [(1, 1), (2, 2), (8, 3)])
def test_heavy_works_are_shared_out_and_their_results_keep_their_order(jobs, processes):
    weights = [1, HEAVY, 3 * HEAVY, 0, HEAVY]
    works = [(weight, lambda n=n: (n, os.getpid())) for n, weight in enumerate(weights)]
    numbers, where = zip(*in_forks(works, jobs), strict=True)
    assert numbers == (0, 1, 2, 3, 4)
    assert (where[2], len(set(where))) == (os.getpid(), processes)


def test_an_error_in_a_forked_work_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_forks([(2 * HEAVY, lambda: 1), (HEAVY, lambda: 1 / 0)], 2)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["terminal", "json"])
def test_the_report_of_a_large_library_is_the_same_on_any_cores(format, tmp_path):
    with zipfile.ZipFile(download("pyarrow==18.1.0", "manylinux_2_28_x86_64")) as wheel:
        library = wheel.extract("pyarrow/libarrow.so.1801", tmp_path)
    alone, spread, refused = (
        command.run("report", library, "--format", format, "-j", jobs, program=command.after(setup))
        for jobs, setup in ((1, COUNTING_FORKS), (4, COUNTING_FORKS), (2, NO_FORKS))
    )
    assert (alone.err, spread.err, refused.err) == ("", "fork ", "")
    assert "arrow" in alone.out
    assert len({alone.out, spread.out, refused.out}) == 1
