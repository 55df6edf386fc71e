// The smallest program: dtf-run examples/hello.mlir

// RUN: dtf-run %s | FileCheck %s
// CHECK: greeting = "Hello, dtf!"

func.func @main() -> tensor<!dtf.string> {
  %greeting = dtf.constant dense<"Hello, dtf!"> : tensor<!dtf.string>
  return %greeting : tensor<!dtf.string>
}
