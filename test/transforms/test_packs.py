"""Packs and unpacks agree with upstream MLIR."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import tilefwk
import upstream
from support import assert_same_bits, random_array, tensor


def generic(text):
    return upstream.mlir_opt(text, "--mlir-print-op-generic")


@st.composite
def packs(draw):
    """A shape, the packed shape, and the attributes of a pack between them."""
    shape = draw(st.lists(st.integers(1, 9), min_size=1, max_size=3))
    axes = range(len(shape))
    inner = draw(st.permutations(axes))[: draw(st.integers(1, len(shape)))]
    tiles, outer = {axis: draw(st.integers(1, 5)) for axis in inner}, draw(st.permutations(axes))
    packed = [-(-shape[axis] // tiles.get(axis, 1)) for axis in outer] + list(tiles.values())
    lists = f"outer_dims_perm = {outer} inner_dims_pos = {inner} inner_tiles = {[*tiles.values()]}"
    return shape, packed, lists


@settings(max_examples=25)
@given(packs(), st.booleans())
def test_pack_and_unpack(case, is_pack):
    shape, packed, lists = case
    before, after = (shape, packed) if is_pack else (packed, shape)
    op = "pack %x padding_value(%pad : f32)" if is_pack else "unpack %x"
    text = f"""func.func @f(%x: {tensor(before)}) -> {tensor(after)} {{
      %pad = arith.constant -1.5 : f32
      %e = tensor.empty() : {tensor(after)}
      %y = linalg.{op} {lists} into %e : {tensor(before)} -> {tensor(after)}
      return %y : {tensor(after)}
    }}"""
    array, ours = random_array(before), generic(text)
    (expected,) = upstream.execute(upstream.without_packs(text), array)
    lowered = tilefwk.lower(ours)
    assert "tilefwk.view" not in lowered
    assert_same_bits(*tilefwk.run(lowered, array), expected)
    assert_same_bits(*tilefwk.run(ours, array, engine="native"), expected)


def test_a_dynamic_pack_and_its_unpack():
    text = generic("""func.func @f(%x: tensor<?x3xi8>, %blocks: index, %rows: index)
        -> (tensor<?x3x4xi8>, tensor<?x3xi8>) {
      %pad = arith.constant 9 : i8
      %e = tensor.empty(%blocks) : tensor<?x3x4xi8>
      %y = linalg.pack %x padding_value(%pad : i8) inner_dims_pos = [0] inner_tiles = [4]
        into %e : tensor<?x3xi8> -> tensor<?x3x4xi8>
      %f = tensor.empty(%rows) : tensor<?x3xi8>
      %z = linalg.unpack %y inner_dims_pos = [0] inner_tiles = [4]
        into %f : tensor<?x3x4xi8> -> tensor<?x3xi8>
      return %y, %z : tensor<?x3x4xi8>, tensor<?x3xi8>
    }""")
    array = random_array([6, 3], "i8")
    packed, back = tilefwk.run(tilefwk.lower(text), array, 2, 5)
    padded = np.pad(array, [(0, 2), (0, 0)], constant_values=9)
    assert_same_bits(packed, padded.reshape(2, 4, 3).transpose(0, 2, 1))
    assert_same_bits(back, array[:5])


def test_a_chain_of_packs_and_transposes_is_one_pass():
    text = generic("""func.func @f(%x: tensor<5x4x2xi8>) -> tensor<2x5x4xi8> {
      %a = tensor.empty() : tensor<2x5x4xi8>
      %0 = linalg.transpose ins(%x : tensor<5x4x2xi8>) outs(%a : tensor<2x5x4xi8>)
        permutation = [2, 0, 1]
      %b = tensor.empty() : tensor<8x5xi8>
      %1 = linalg.unpack %0 inner_dims_pos = [0] inner_tiles = [4]
        into %b : tensor<2x5x4xi8> -> tensor<8x5xi8>
      %c = tensor.empty() : tensor<4x5x2xi8>
      %2 = linalg.pack %1 inner_dims_pos = [0] inner_tiles = [2]
        into %c : tensor<8x5xi8> -> tensor<4x5x2xi8>
      %3 = linalg.transpose ins(%2 : tensor<4x5x2xi8>) outs(%a : tensor<2x5x4xi8>)
        permutation = [2, 1, 0]
      return %3 : tensor<2x5x4xi8>
    }""")
    array, lowered = random_array([5, 4, 2], "i8"), tilefwk.lower(text)
    assert lowered.count("nddma.launch") == 1
    assert_same_bits(
        *tilefwk.run(lowered, array), array.transpose(2, 1, 0).reshape(4, 2, 5).transpose(1, 2, 0)
    )
