import pytest

from dawnbench.render import charts, wording


def test_a_log_axis_gives_each_decade_the_same_length():
    axis = charts.log_axis([9.43, 9101])
    assert axis.ticks == [1, 10, 100, 1000, 10_000]
    assert [axis.share(value) for value in (0, 10, 100)] == pytest.approx([0, 0.25, 0.5])


def test_a_linear_axis_has_round_ticks_that_cover_the_values():
    assert charts.linear_axis(0.31, 0.94).ticks == pytest.approx([0.2, 0.4, 0.6, 0.8, 1])


@pytest.mark.parametrize(
    ("form", "value", "text"),
    [
        (wording.duration, 9.4321, "9.432 s"),
        (wording.duration, 1126.4, "1,126 s"),
        (wording.duration, 244 * 3600, "244 h"),
        (wording.number, -12345.6, "-12,346"),
        (wording.dollars, 1112.64, "$1,112.64"),
        (wording.dollars, 3.2e-6, "$0.0000032"),
        (wording.milliseconds, 0.0739, "0.0739 ms"),
    ],
)
def test_figures_read_without_an_exponent(form, value, text):
    assert form(value) == text


@pytest.mark.parametrize(
    ("name", "text"),
    [("train_seconds", "2 s"), ("train_cost_usd", "$2.00"), ("latency_ms", "2 ms")],
)
def test_a_figure_is_shown_in_its_own_unit(name, text):
    assert wording.figure(name, 2) == text
