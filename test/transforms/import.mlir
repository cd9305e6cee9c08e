// RUN: tilefwk-opt %s --import-permutes | filecheck %s

// CHECK-LABEL: @tensors
// CHECK-NEXT: tilefwk.permute %x [2, 0, 1] : tensor<2x3x4xi8> -> tensor<4x2x3xi8> loc("model.py":7:1)
// CHECK-NEXT: tilefwk.permute %x [2, 0, 1]
// CHECK-NEXT: tilefwk.permute %x [2, 0, 1]
// CHECK-NEXT: %[[Y:.*]] = tilefwk.permute %x [2, 0, 1]
// CHECK-NEXT: tensor.cast %[[Y]] : tensor<4x2x3xi8> to tensor<?x2x3xi8>
// CHECK-NEXT: func.return
func.func @tensors(%x: tensor<2x3x4xi8>) {
  %e = tensor.empty() : tensor<4x2x3xi8>
  %0 = linalg.transpose ins(%x : tensor<2x3x4xi8>) outs(%e : tensor<4x2x3xi8>) permutation = [2, 0, 1] loc("model.py":7:1)
  %1 = "tosa.transpose"(%x) <{perms = array<i32: 2, 0, 1>}> : (tensor<2x3x4xi8>) -> tensor<4x2x3xi8>
  %p = "tosa.const"() <{value = dense<[2, 0, 1]> : tensor<3xi32>}> : () -> tensor<3xi32>
  %2 = "tosa.transpose"(%x, %p) : (tensor<2x3x4xi8>, tensor<3xi32>) -> tensor<4x2x3xi8>
  %3 = "stablehlo.transpose"(%x) {permutation = dense<[2, 0, 1]> : tensor<3xi64>} : (tensor<2x3x4xi8>) -> tensor<?x2x3xi8>
  return
}

// CHECK-LABEL: @buffers_do_not_fold
// CHECK-NEXT: tilefwk.copy %a to %b
// CHECK-NEXT: tilefwk.copy %a [1, 0] to %b
func.func @buffers_do_not_fold(%a: memref<2x2xf32>, %b: memref<2x2xf32>) {
  linalg.transpose ins(%a : memref<2x2xf32>) outs(%b : memref<2x2xf32>) permutation = [0, 1]
  linalg.transpose ins(%a : memref<2x2xf32>) outs(%b : memref<2x2xf32>) permutation = [1, 0]
  return
}
