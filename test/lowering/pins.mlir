// RUN: tilefwk-opt %s --lower-permute="target=ascend950 cores=8 tile=8,16" | filecheck %s
// RUN: tilefwk-opt %s -p 'builtin.module(canonicalize,lower-permute{cores=8 tile=8,16})' | filecheck %s
// RUN: not tilefwk-opt %s --lower-permute="tile=1000,1000" 2>&1 | filecheck %s --check-prefix SCRATCH
// RUN: not tilefwk-opt %s --lower-permute="cores=65" 2>&1 | filecheck %s --check-prefix CORES
// RUN: not tilefwk-opt %s --lower-permute="tile=8" 2>&1 | filecheck %s --check-prefix RANK

// CHECK: nddma.launch "ascend950" cores 8
// CHECK: nddma.tiles [300, 500] by [8, 16]
// CORES: error: cores = 65 is out of range: target ascend950 has 1 to 64
// RANK: error: tile [8] has length 1, but the rank is 2
// SCRATCH: pins.mlir:13:8: error: the tile needs at least 300000 bytes {{.*}} scratch_bytes = 253952
func.func @f(%x: tensor<300x500xf16>) -> tensor<500x300xf16> {
  %0 = tilefwk.permute %x [1, 0] : tensor<300x500xf16> -> tensor<500x300xf16>
  return %0 : tensor<500x300xf16>
}
