import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from support import permutes
from tilefwk.layout import permutation
from tilefwk.layout.strided import StridedCopy


@given(permutes(), st.data())
def test_composing_is_transposing_twice(case, data):
    shape, first = case
    then = data.draw(st.permutations(range(len(shape))))
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    once = array.transpose(permutation.compose(first, then))
    assert np.array_equal(once, array.transpose(first).transpose(then))
    assert np.array_equal(array.transpose(first).transpose(permutation.inverse(first)), array)


@given(permutes())
def test_a_simplified_copy_moves_every_element_where_numpy_does(case):
    shape, perm = case
    source = np.arange(np.prod(shape, dtype=int))
    copy = StridedCopy.of_permute(shape, perm).simplified()
    dest = np.full_like(source, -1)
    for index in np.ndindex(*copy.shape):
        dest[np.dot(index, copy.dest_strides)] = source[np.dot(index, copy.source_strides)]
    assert np.array_equal(dest, source.reshape(shape).transpose(perm).ravel())
    assert copy.simplified() == copy
