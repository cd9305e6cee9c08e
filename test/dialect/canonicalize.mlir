// RUN: tilefwk-opt %s --canonicalize | filecheck %s

// CHECK-LABEL: @identity
// CHECK-NEXT: func.return %x, %s
func.func @identity(%x: tensor<2x2xf16>, %s: tensor<f16>) -> (tensor<2x2xf16>, tensor<f16>) {
  %0 = tilefwk.permute %x [0, -1] : tensor<2x2xf16> -> tensor<2x2xf16>
  %1 = tilefwk.permute %s [] : tensor<f16> -> tensor<f16>
  return %0, %1 : tensor<2x2xf16>, tensor<f16>
}

// CHECK-LABEL: @chains_compose_in_order
// CHECK-NEXT: %[[Y:.*]] = tilefwk.permute %x [1, 2, 0]
// CHECK-NEXT: func.return %[[Y]]
func.func @chains_compose_in_order(%x: tensor<2x3x4xf32>) -> tensor<3x4x2xf32> {
  %0 = tilefwk.permute %x [1, 0, 2] : tensor<2x3x4xf32> -> tensor<3x2x4xf32>
  %1 = tilefwk.permute %0 [0, 2, 1] : tensor<3x2x4xf32> -> tensor<3x4x2xf32>
  return %1 : tensor<3x4x2xf32>
}

// CHECK-LABEL: @a_returned_link_stays
// CHECK-NEXT: %[[Y:.*]] = tilefwk.permute %x [1, 0]
// CHECK-NEXT: func.return %[[Y]], %x
func.func @a_returned_link_stays(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = tilefwk.permute %x [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  %1 = tilefwk.permute %0 [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<2x2xf32>
}

// CHECK-LABEL: @unit_axes
// CHECK:      %[[FLAT:.*]] = tensor.collapse_shape %x {{.*}} into tensor<?x5xf32>
// CHECK-NEXT: tensor.expand_shape %[[FLAT]] {{.*}} output_shape [1, %dim, 5] {{.*}} into tensor<1x?x5xf32>
// CHECK-NOT:  tilefwk
func.func @unit_axes(%x: tensor<?x5x1xf32>) -> tensor<1x?x5xf32> {
  %0 = tilefwk.permute %x [2, 0, 1] : tensor<?x5x1xf32> -> tensor<1x?x5xf32>
  return %0 : tensor<1x?x5xf32>
}

// CHECK-LABEL: @a_dynamic_axis_is_not_a_unit_axis
// CHECK-NEXT: tilefwk.permute
func.func @a_dynamic_axis_is_not_a_unit_axis(%x: tensor<?x5xf32>) -> tensor<5x?xf32> {
  %0 = tilefwk.permute %x [1, 0] : tensor<?x5xf32> -> tensor<5x?xf32>
  return %0 : tensor<5x?xf32>
}

// CHECK-LABEL: @splat
// CHECK-NEXT: %[[C:.*]] = arith.constant dense<0xFF800000> : tensor<81920x8192xf32>
// CHECK-NEXT: func.return %[[C]]
func.func @splat() -> tensor<81920x8192xf32> {
  %c = arith.constant dense<0xFF800000> : tensor<8192x81920xf32>
  %0 = tilefwk.permute %c [1, 0] : tensor<8192x81920xf32> -> tensor<81920x8192xf32>
  return %0 : tensor<81920x8192xf32>
}

// CHECK-LABEL: @constant_perm
// CHECK-NEXT: %[[Y:.*]] = tilefwk.permute %x [1, 0]
// CHECK-NEXT: tensor.cast %[[Y]] : tensor<3x2xi8> to tensor<?x?xi8>
func.func @constant_perm(%x: tensor<2x3xi8>) -> tensor<?x?xi8> {
  %p = arith.constant dense<[-1, 0]> : tensor<2xi32>
  %0 = tilefwk.transpose %x, %p : tensor<2x3xi8>, tensor<2xi32> -> tensor<?x?xi8>
  return %0 : tensor<?x?xi8>
}

// CHECK-LABEL: @only_our_dead_ops_go
// CHECK-NEXT: arith.constant 1
// CHECK-NEXT: func.return
func.func @only_our_dead_ops_go(%x: tensor<2x3xi8>) {
  %c = arith.constant 1 : index
  %0 = tilefwk.permute %x [1, 0] : tensor<2x3xi8> -> tensor<3x2xi8>
  return
}
