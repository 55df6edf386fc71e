# The pass finds an archive by its name in the given folder. This script writes one, and a program.
# RUN: rm -rf %t && mkdir %t && %python %s %t savez > %t/model.mlir
# RUN: dtf-opt %t/model.mlir --dtf-load-weights=folder=%t | FileCheck %s --check-prefixes=CHECK,STORED --implicit-check-not=dtf.weights
# RUN: dtf-run %t/model.mlir | FileCheck %s --check-prefix=RESULT
# RUN: not dtf-opt %t/model.mlir --dtf-load-weights 2>&1 | FileCheck %s --check-prefix=MISSING
# RUN: %python %s %t savez_compressed > %t/model.mlir
# RUN: dtf-opt %t/model.mlir --dtf-load-weights=folder=%t | FileCheck %s --check-prefixes=CHECK,COMPRESSED
# RUN: dtf-run %t/model.mlir | FileCheck %s --check-prefix=RESULT

# CHECK: dtf.constant dense<[4, 5, 6]> : tensor<3xi32>
# STORED: dtf.constant #dtf.parameter<"{{.*}}/model.weights.npz", offset = {{[0-9]+}}, size = 65536
# COMPRESSED: dtf.constant dense<"0x0000000001000000
# RESULT: sum = 134209536
# MISSING: error: cannot read 'gone/model.weights.npz'

import hashlib
import sys

import numpy as np


def name_of(values):
    digest = hashlib.sha256(values.tobytes()).digest()
    return hashlib.sha256(b"i32[%d]" % len(values) + digest).hexdigest()[:24]


small, large = np.array([4, 5, 6], np.int32), np.arange(16384, dtype=np.int32)
save = getattr(np, sys.argv[2])
save(f"{sys.argv[1]}/model.weights.npz", **{name_of(each): each for each in (large, small)})
print(f"""func.func @main() -> (tensor<3xi32>, tensor<i32>) {{
  %w = dtf.weights "{name_of(small)}" in "gone/model.weights.npz" : tensor<3xi32>
  %all = dtf.weights "{name_of(large)}" in "gone/model.weights.npz" : tensor<16384xi32>
  %sum = dtf.reduce sum %all axes [0] : (tensor<16384xi32>) -> tensor<i32>
  return %w, %sum : tensor<3xi32>, tensor<i32>
}}""")
