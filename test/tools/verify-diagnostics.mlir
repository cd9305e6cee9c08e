// RUN: not tilefwk-opt %s --split-input-file --verify-diagnostics 2>&1 | filecheck %s

// CHECK: verify-diagnostics.mlir:5:6: error: expected error "never happens" was not produced
func.func @missing() {
  // expected-error @below {{never happens}}
  return
}

// -----

// CHECK: verify-diagnostics.mlir:13:3: error: unexpected error: 'nddma.invalidate' op must lie
func.func @unexpected() {
  nddma.invalidate
  return
}

// -----

// CHECK-NOT: error:
func.func @met() {
  nddma.invalidate // expected-error-re {{must {{[a-z]+}} inside}}
  return
}
