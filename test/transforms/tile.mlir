// RUN: tilefwk-opt %s --tile-permute="tile=8,16,4" | filecheck %s
// RUN: tilefwk-opt %s --tile-permute="tile=8,16,4" --lower-permute | filecheck %s --check-prefix LOWERED
// RUN: not tilefwk-opt %s --tile-permute="tile=8" 2>&1 | filecheck %s --check-prefix SHORT

// LOWERED-NOT: tilefwk.
// SHORT: error: tile [8] has length 1, but the rank is 2

// CHECK-LABEL: @moves_the_last_axis
// CHECK:      %[[EMPTY:.*]] = tensor.empty() : tensor<16x20xf16>
// CHECK:      scf.for %i0 = %c0 to %c20 step %c8 iter_args(%[[INTO:.*]] = %[[EMPTY]])
// CHECK-NEXT:   %[[LEFT:.*]] = arith.subi %c20, %i0
// CHECK-NEXT:   %[[M:.*]] = arith.minsi %c8, %[[LEFT]]
// CHECK-NEXT:   %tile = tensor.extract_slice %x[%i0, 0] [%[[M]], 16] [1, 1]
// CHECK-NEXT:   %[[T:.*]] = tilefwk.permute_element %tile [1, 0] : tensor<?x16xf16> -> tensor<16x?xf16>
// CHECK-NEXT:   tensor.insert_slice %[[T]] into %[[INTO]][0, %i0] [16, %[[M]]] [1, 1]
func.func @moves_the_last_axis(%x: tensor<20x16xf16>) -> tensor<16x20xf16> {
  %0 = tilefwk.permute %x [1, 0] : tensor<20x16xf16> -> tensor<16x20xf16>
  return %0 : tensor<16x20xf16>
}

// CHECK-LABEL: @keeps_the_last_axis
// CHECK-COUNT-3: scf.for
// CHECK-NOT: arith.minsi
// CHECK: tilefwk.permute %tile [1, 0, 2] : tensor<8x16x4xi8> -> tensor<16x8x4xi8>
func.func @keeps_the_last_axis(%x: tensor<16x32x8xi8>) -> tensor<32x16x8xi8> {
  %0 = tilefwk.permute %x [1, 0, 2] : tensor<16x32x8xi8> -> tensor<32x16x8xi8>
  return %0 : tensor<32x16x8xi8>
}
