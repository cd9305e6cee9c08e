// RUN: tilefwk-opt %s | filecheck %s
// RUN: tilefwk-opt %s --mlir-print-op-generic | tilefwk-opt | filecheck %s
// RUN: tilefwk-opt %s --mlir-print-op-generic | filecheck %s --check-prefix GENERIC

// CHECK-LABEL: @permutes
// CHECK-NEXT: tilefwk.permute %x [2, 0, 1] : tensor<2x?x4xf16> -> tensor<4x2x?xf16>
// CHECK-NEXT: tilefwk.permute %x [2, 0, 1] : tensor<2x?x4xf16> -> tensor<4x2x?xf16>
// CHECK-NEXT: tilefwk.permute %x [2, 0, 1] : tensor<2x?x4xf16> -> tensor<4x2x?xf16>
// CHECK-NEXT: tilefwk.permute %x [-1, 0, -2] {note = "kept"} :
// CHECK-NEXT: tilefwk.permute_element %x [2, 0, 1] :
// CHECK-NEXT: tilefwk.permute %s [] : tensor<!tilefwk.hif8> -> tensor<!tilefwk.hif8>
// CHECK-NEXT: tilefwk.transpose %x, %p : tensor<2x?x4xf16>, tensor<3xi32> -> tensor<?x?x?xf16>
// GENERIC: "tilefwk.permute"(%x) {perm = array<i64: 2, 0, 1>} : (tensor<2x?x4xf16>) -> tensor<4x2x?xf16>
func.func @permutes(%x: tensor<2x?x4xf16>, %s: tensor<!tilefwk.hif8>, %p: tensor<3xi32>) {
  %0 = tilefwk.permute %x [2, 0, 1] : tensor<2x?x4xf16> -> tensor<4x2x?xf16>
  %1 = "tilefwk.permute"(%x) {perm = array<i64: 2, 0, 1>} : (tensor<2x?x4xf16>) -> tensor<4x2x?xf16>
  %2 = "tilefwk.permute"(%x) <{perm = array<i64: 2, 0, 1>}> : (tensor<2x?x4xf16>) -> tensor<4x2x?xf16>
  %3 = tilefwk.permute %x [-1, 0, -2] {note = "kept"} : tensor<2x?x4xf16> -> tensor<4x2x?xf16>
  %4 = tilefwk.permute_element %x [2, 0, 1] : tensor<2x?x4xf16> -> tensor<4x2x?xf16>
  %5 = tilefwk.permute %s [] : tensor<!tilefwk.hif8> -> tensor<!tilefwk.hif8>
  %6 = tilefwk.transpose %x, %p : tensor<2x?x4xf16>, tensor<3xi32> -> tensor<?x?x?xf16>
  return
}

// CHECK-LABEL: @copies
// CHECK-NEXT: tilefwk.copy %a to %b : memref<2x2xi8>, memref<2x?xi8, strided<[?, 2], offset: ?>>
// CHECK-NEXT: tilefwk.copy %a [1, 0] to %b :
func.func @copies(%a: memref<2x2xi8>, %b: memref<2x?xi8, strided<[?, 2], offset: ?>>) {
  tilefwk.copy %a to %b : memref<2x2xi8>, memref<2x?xi8, strided<[?, 2], offset: ?>>
  tilefwk.copy %a [1, 0] to %b : memref<2x2xi8>, memref<2x?xi8, strided<[?, 2], offset: ?>>
  return
}

!S = memref<300x500xf16, strided<[500, 1]>>
!D = memref<300x500xf16, strided<[1, 300]>>
!U = memref<128x96xf16, strided<[1, 128]>, "ub">

// CHECK-LABEL: @launch
// CHECK-NEXT: nddma.launch cores 64 {
// CHECK-NEXT:   %ub = nddma.alloc : memref<128x96xf16, strided<[1, 128]>, "ub">
// CHECK-NEXT:   nddma.invalidate
// CHECK-NEXT:   nddma.tiles [300, %columns] by [128, 96] {
// CHECK-NEXT:   ^bb0(%i: index, %j: index, %m: index, %n: index):
// CHECK-NEXT:     %next = nddma.rotate %ub :
// CHECK-NEXT:     nddma.load async %s[%i, %j] to %next sizes [%m, %n] :
// CHECK-NEXT:     nddma.wait load %next :
// CHECK-NEXT:     nddma.split [%n] by [1] {
// CHECK-NEXT:     ^bb0(%k: index, %one: index):
// CHECK-NEXT:       nddma.store %next[0, %k] to %d[%i, %k] sizes [%m, 1] :
func.func @launch(%s: !S, %d: !D, %columns: index) {
  nddma.launch cores 64 {
    %ub = nddma.alloc : !U
    nddma.invalidate
    nddma.tiles [300, %columns] by [128, 96] {
    ^bb0(%i: index, %j: index, %m: index, %n: index):
      %next = nddma.rotate %ub : !U
      nddma.load async %s[%i, %j] to %next sizes [%m, %n] : !S, !U
      nddma.wait load %next : !U
      nddma.split [%n] by [1] {
      ^bb0(%k: index, %one: index):
        nddma.store %next[0, %k] to %d[%i, %k] sizes [%m, 1] : !U, !D
      }
    }
  }
  return
}
