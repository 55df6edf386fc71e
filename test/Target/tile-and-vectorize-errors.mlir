// RUN: dtf-opt %s --dtf-tile-and-vectorize --verify-diagnostics

// A kernel's operands are views of its flat buffers, and its last arguments name its part.
func.func @foreign(%out: memref<f32>) {
  // expected-error @+1 {{expected a kernel from dtf-convert-to-linalg}}
  linalg.generic {indexing_maps = [affine_map<() -> ()>], iterator_types = []} outs(%out : memref<f32>) {
  ^bb0(%x: f32):
    linalg.yield %x : f32
  }
  return
}
