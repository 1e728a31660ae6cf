from functools import partial

import pytest
from support import cross


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """`built(name)` is the library of that name in `cross.BUILDS`."""
    return partial(cross.build, tmp_path_factory.mktemp("cross"))
