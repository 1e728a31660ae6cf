import pytest
from support.index import TOKEN, WINDOWS, Index, isolated, release
from support.repositories import NO_IDENTITY


@pytest.fixture
def index(tmp_path):
    """demo 1.0 and 2.0, for this machine and for Windows."""
    folder = tmp_path / "index"
    for version, padding in (("1.0", 0), ("2.0", 5000)):
        release(folder, version, padding=padding)
        release(folder, version, WINDOWS, padding)
    with Index(folder) as server:
        yield server


@pytest.fixture
def work(tmp_path):
    """The working directory, with a budget file that allows 1,000 bytes of growth."""
    folder = tmp_path / "work"
    folder.mkdir()
    budget = '[[budget]]\nname = "wheels"\nartifact = "*.whl"\nmax_growth.file_size = 1000\n'
    (folder / "budgets.toml").write_text(budget)
    return folder


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def run(sizeguard, index, work, cache):
    """`run(line, **pip_settings)` runs the command against `index`. No run may show the token."""

    def run(line, **settings):
        env = NO_IDENTITY | isolated(cache, **{"index_url": index.url} | settings)
        result = sizeguard(*line.split(), cwd=work, env=env)
        assert TOKEN not in result.out + result.err
        assert "Traceback" not in result.err
        return result

    return run
