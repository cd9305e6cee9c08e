// RUN: xdsl-opt %s -p canonicalize | filecheck %s --check-prefix FOLDED
// RUN: xdsl-opt %s -p 'lower-permute{cores=2 tile=4,4}' | xdsl-opt | filecheck %s
// RUN: xdsl-opt %s -p lower-permute,convert-nddma-to-upstream | filecheck %s --check-prefix LOOPS

// FOLDED-COUNT-1: tilefwk.permute %x [1, 0]
// FOLDED-NOT: tilefwk.permute
// CHECK: nddma.launch "ascend950" cores 2
// LOOPS-NOT: {{nddma|tilefwk}}
// LOOPS: scf.for
// LOOPS-NOT: {{nddma|tilefwk}}
func.func @f(%x: tensor<?x9xf16>) -> tensor<9x?xf16, #tilefwk.layout<zN>> {
  %0 = tilefwk.permute %x [1, 0] : tensor<?x9xf16> -> tensor<9x?xf16>
  %1 = tilefwk.relayout %0 : tensor<9x?xf16> -> tensor<9x?xf16, #tilefwk.layout<zN>>
  return %1 : tensor<9x?xf16, #tilefwk.layout<zN>>
}
