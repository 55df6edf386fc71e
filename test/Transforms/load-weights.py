# The pass finds an archive by its name in the given folder. This script writes one, and a program.
# RUN: rm -rf %t && mkdir %t && %python %s %t > %t/model.mlir
# RUN: dtf-opt %t/model.mlir --dtf-load-weights=folder=%t | FileCheck %s --implicit-check-not=dtf.weights
# RUN: not dtf-opt %t/model.mlir --dtf-load-weights 2>&1 | FileCheck %s --check-prefix=MISSING
# CHECK: dtf.constant dense<[4, 5, 6]> : tensor<3xi32>
# MISSING: error: cannot read 'gone/model.weights.npz'

import hashlib
import sys

import numpy as np

values = np.array([4, 5, 6], np.int32)
name = hashlib.sha256(b"i32[3]" + hashlib.sha256(values.tobytes()).digest()).hexdigest()[:24]
np.savez(f"{sys.argv[1]}/model.weights.npz", **{name: values})
print(f"""func.func @main() -> tensor<3xi32> {{
  %w = dtf.weights "{name}" in "gone/model.weights.npz" : tensor<3xi32>
  return %w : tensor<3xi32>
}}""")
