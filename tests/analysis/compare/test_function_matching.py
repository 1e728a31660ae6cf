"""Functions are found again in the other build, and what is left goes to its owner."""

from support.builds import Function, build, linked

from sizeguard import diff
from sizeguard.analysis.breakdown.items import Items
from sizeguard.analysis.compare.functions import UNMATCHED, match
from sizeguard.snapshot.model import Basis

FIRST, SECOND = Function("a", 1000, code=1), Function("b", 2000, code=2)


def partners(old, new):
    return match(Items(linked(old)), Items(linked(new)))[0].tolist()


def changed(old, new):
    return diff(build(old), build(new)).artifacts[0].binaries[0]


def deltas(old, new):
    return {row.name: row.delta for row in changed(linked(old), linked(new)).groups}


def test_a_function_is_found_in_another_place():
    assert partners([FIRST, SECOND], [SECOND, FIRST]) == [1, 0]


def test_an_edited_function_is_found_by_its_texts():
    old, new = Function("a", 500, code=3, literals=7), Function("a", 600, code=4, literals=7)
    assert partners([old, FIRST], [FIRST, new]) == [1, 0]


def test_texts_that_two_functions_use_tell_nothing():
    old, new = Function("a", 500, code=3, literals=7), Function("a", 600, code=4, literals=7)
    assert partners([old, FIRST], [FIRST, new, new._replace(code=5)]) == [UNMATCHED, 0]


def test_an_edited_function_is_found_between_its_neighbours():
    old, new = Function("a", 500, code=3), Function("a", 600, code=4)
    assert partners([FIRST, old, SECOND], [FIRST, new, SECOND]) == [0, 1, 2]


def test_a_far_larger_function_between_the_same_neighbours_is_another():
    old, new = Function("a", 500, code=3), Function("a", 5000, code=4)
    assert partners([FIRST, old, SECOND], [FIRST, new, SECOND]) == [0, UNMATCHED, 2]


def test_a_label_that_shifted_is_no_change():
    old, new = (Function(owner, 9000, code=3, basis=Basis.NEIGHBOURS) for owner in "ab")
    assert deltas([FIRST, old, SECOND], [FIRST, new, SECOND]) == {}


def test_a_new_owner_gets_its_bytes_and_is_marked():
    result = changed(linked([FIRST]), linked([FIRST, SECOND]))
    assert [(r.name, r.old, r.delta, r.inferred) for r in result.groups] == [("b", 0, 2000, 2000)]
    assert [(item.name, item.old) for item in result.components] == [("b", None)]


def test_growth_that_is_clear_of_the_noise_has_an_owner():
    assert deltas([FIRST, SECOND], [FIRST, Function("a", 700, code=3), SECOND]) == {"a": 700}


def test_the_difference_of_unmatched_code_is_its_owners():
    old = [Function("a", 50_000, code=3, basis=Basis.CALLERS), FIRST, SECOND]
    new = [FIRST, SECOND, Function("a", 52_000, code=4, basis=Basis.CALLERS)]
    assert deltas(old, new) == {"a": 2000}


def test_code_without_a_label_is_not_attributable():
    assert deltas([FIRST], [FIRST, Function(None, 700, code=3)]) == {"[not attributable]": 700}


def test_what_is_not_attributable_never_exceeds_the_change():
    old = [Function(None, 9000, code=3), FIRST, SECOND]
    new = [FIRST, SECOND, Function("a", 9100, code=4)]
    assert deltas(old, new) == {"a": 200, "[not attributable]": -100}


def test_the_texts_of_a_labelled_function_label_its_copies_in_the_other_build():
    old = [Function("c", 500, code=3, literals=7), FIRST, SECOND]
    new = [FIRST, SECOND, *(Function(None, 4000, code=n, literals=7) for n in (4, 5))]
    assert deltas(old, new) == {"c": 7500}


def test_an_inferred_owner_is_never_called_new():
    result = changed(linked([FIRST]), linked([FIRST, SECOND]))
    assert [row.status for row in result.groups] == ["changed"]
    assert [item.inferred for item in result.components] == [True]


def test_names_of_this_build_explain_it_against_a_baseline_without_any():
    kept = [FIRST, SECOND]
    old = linked([function._replace(owner=None) for function in kept])
    new = linked([*kept, Function("fresh", 700, code=3)], named=True)
    (row,) = changed(old, new).groups
    assert (row.name, row.old, row.delta, row.inferred) == ("fresh", 0, 700, 0)


def test_a_namespace_is_not_new_because_the_baseline_could_not_name_it():
    old = linked([Function(None, 9000, code=3), FIRST])
    new = linked([FIRST, Function("b", 9100, code=4)], named=True)
    (row,) = (row for row in changed(old, new).groups if row.named)
    assert (row.name, row.status, row.delta, bool(row.inferred)) == ("b", "changed", 200, True)
