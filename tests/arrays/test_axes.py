import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostdenoise.arrays.axes import Axes
from boostdenoise.arrays.stack import Stack
from boostdenoise.errors import InputError


@pytest.mark.parametrize(
    ("shape", "options", "channel", "plane", "sequence"),
    [
        ((30, 3), {}, None, (0, 1), None),
        ((30, 40, 3), {}, 2, (0, 1), None),
        ((9, 30, 40), {}, None, (1, 2), 0),
        ((9, 30, 40), {"sequence_axis": None}, None, (1, 2), None),
        ((5, 9, 30, 40, 3), {}, 4, (2, 3), 1),
        ((5, 9, 30, 40), {"sequence_axis": -4}, None, (2, 3), 0),
        ((9, 1, 30, 40), {}, None, (2, 3), 0),
        ((9, 2, 30, 40), {"channel_axis": 1}, 1, (2, 3), 0),
        ((9, 3, 30, 40), {"is_tensor": True}, 1, (2, 3), None),
        ((9, 3, 30, 40), {"is_tensor": True, "sequence_axis": 0}, 1, (2, 3), 0),
        ((1, 2, 9, 30, 40), {"names": tuple("TCZYX")}, 1, (3, 4), 2),
        ((20, 2, 9, 30, 40, 3), {"names": tuple("TCZYXS")}, 5, (3, 4), 0),
        ((20, 9, 30, 40), {"names": tuple("tzyx"), "sequence_axis": "z"}, None, (2, 3), 1),
        ((30, 40, 3), {"names": ("y", "x", "time")}, None, (0, 1), 2),
        ((9, 30, 40), {"names": ("well", "y", "x")}, None, (1, 2), None),
        ((9, 30, 40), {"names": ("dim_0", "dim_1", "dim_2")}, None, (1, 2), 0),
    ],
)
def test_axes_follow_the_caller_then_names_then_the_shape(shape, options, channel, plane, sequence):
    assert Axes.of(shape, **options) == Axes(shape, plane, channel, sequence)


@pytest.mark.parametrize(
    ("shape", "axis", "message"),
    [
        ((9, 30, 40), 1, "an image axis"),
        ((30, 40), 0, "an image axis"),
        ((9, 30, 40, 3), -1, "the channel axis"),
        *(((9, 30, 40), axis, "no axis") for axis in (3, "time", 0.0, True)),
    ],
)
def test_a_wrong_sequence_axis_is_named(shape, axis, message):
    with pytest.raises(InputError, match=message):
        Axes.of(shape, sequence_axis=axis)


@given(st.lists(st.integers(1, 3), min_size=3, max_size=5), st.none() | st.integers(-3, 2))
def test_the_series_cover_an_array_once(shape, channel_axis):
    array = np.arange(np.prod(shape)).reshape(shape)
    stack = Stack.of(array, channel_axis)
    copy = stack.target(np.zeros_like(array))
    for series in stack.axes.series():
        for position in series:
            assert stack[position].shape == stack.axes.image_shape
            copy[position] += stack[position]
    assert np.array_equal(copy.array, array)
