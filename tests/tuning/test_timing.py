from itertools import cycle

import pytest

from sizeguard import Measurement
from sizeguard.tuning.running import StepError
from sizeguard.tuning.timing import Turns, compared


def giving(unit, *values, **others):
    values = cycle(values)
    return lambda: {"it": Measurement(next(values), unit), **others}


def test_builds_take_turns_at_going_first():
    order = []
    Turns({name: lambda name=name: order.append(name) or {} for name in "abc"}).take(3)
    assert "".join(order) == "abccbaabc"


@pytest.mark.parametrize(
    ("start", "step", "slowdown"),
    [
        (giving("ms", 10, 30, 10), giving("ms", 40, 12, 12), 0.2),
        (giving("ms", 1000), giving("s", 1.5), 0.5),
        (giving("MB/s", 100, 60, 100), giving("MB/s", 80), 0.25),
        (giving("", 4), giving("", 3), -0.25),
        (giving("s", 1, heap=Measurement(1, "MiB")), giving("s", 1, heap=Measurement(9, "MiB")), 0),
        (giving("s", 2, b=Measurement(1, "s")), giving("s", 1, b=Measurement(1.1, "s")), 0.1),
    ],
    ids=["busy moments", "units", "rate", "no unit", "memory", "the worst"],
)
def test_the_slowdown(start, step, slowdown):
    assert compared(start, step, None)[0].slowdown == pytest.approx(slowdown)


def test_more_rounds_are_taken_only_while_the_limit_lies_within_the_noise():
    close, clear = (compared(giving("s", 1, 1.1, 1.1), giving("s", n), 0.05)[0] for n in (1.04, 2))
    assert (close.rounds, clear.rounds, close.noise) == (15, 5, pytest.approx(0.1))


def test_a_figure_that_is_lost_is_no_pass():
    with pytest.raises(StepError, match="no longer gives it in s"):
        compared(giving("s", 1), dict, 0.05)


def test_times_are_scaled_to_the_first_timing_of_the_start():
    figures = compared(giving("ms", 20), giving("ms", 22), None, {"it": Measurement(10, "ms")})[1]
    assert figures["it"].value == pytest.approx(11)
