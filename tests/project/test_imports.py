"""No module imports itself by way of others, also inside a function or only for its types."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def circle_in(package):
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_there_is_no_import_circle():
    assert circle_in("sizeguard") == []


@pytest.mark.parametrize("place", ["def later():", "if TYPE_CHECKING:"])
def test_a_circle_is_found_wherever_its_import_stands(place, tmp_path, monkeypatch):
    (package := tmp_path / "circular").mkdir()
    (package / "__init__.py").touch()
    (package / "a.py").write_text("from circular import b\n")
    (package / "b.py").write_text(f"{place}\n    from circular.a import name\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(circle_in("circular")) == {"circular.a", "circular.b"}
