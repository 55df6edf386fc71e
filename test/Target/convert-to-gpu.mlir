// RUN: dtf-opt %s --split-input-file --verify-diagnostics --dtf-fuse-epilogues --dtf-fuse --dtf-fuse-rows \
// RUN:   --dtf-offload --dtf-convert-to-linalg --dtf-convert-to-gpu=tf32 | FileCheck %s

#gpu = #dtf.device<"/gpu:0">

// A known shape takes 32-bit indices and whole vectors. The bias is a vector too, and the scale is
// loaded once for all lanes.
// CHECK-LABEL: func.func @elementwise
// CHECK: dtf.launch @gpu_kernels::[[K:@kernel_[0-9a-f]+]]
// CHECK-SAME: elements_per_thread = 4
// CHECK-NOT: func.func
// CHECK: gpu.func [[K]]({{.+}}) kernel
// CHECK: scf.for {{.+}} : i32
// CHECK-COUNT-2: llvm.load {{.+}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK: llvm.load {{.+}} -> f32
// CHECK-COUNT-4: arith.mulf
// CHECK: llvm.store {{.+}} : vector<4xf32>, !llvm.ptr<1>
// CHECK-NOT: scf.for
func.func @elementwise(%x: tensor<30x64xf32>, %bias: tensor<64xf32>, %scale: tensor<30x1xf32>)
    -> tensor<30x64xf32> attributes {dtf.device = #gpu} {
  %sum = dtf.add %x, %bias : (tensor<30x64xf32>, tensor<64xf32>) -> tensor<30x64xf32>
  %y = dtf.mul %sum, %scale : (tensor<30x64xf32>, tensor<30x1xf32>) -> tensor<30x64xf32>
  return %y : tensor<30x64xf32>
}

// -----

// An open length takes vectors as far as they go, and then single elements.
// CHECK-LABEL: func.func @open
// CHECK: size_steps = array<i64: {{[0-9]}}>
// CHECK: scf.for {{.+}} : i64
// CHECK:   llvm.store {{.+}} : vector<8xf16>
// CHECK: scf.for {{.+}} : i64
// CHECK:   llvm.store {{.+}} : f16
func.func @open(%x: tensor<?xf16>) -> tensor<?xf16> attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %y = dtf.neg %x : tensor<?xf16>
  return %y : tensor<?xf16>
}

// -----

// A warp sums each row, without shared memory.
// CHECK-LABEL: func.func @rows
// CHECK: outputs_per_block = 8
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK-NOT: gpu.barrier
func.func @rows(%x: tensor<9000x512xf32>) -> tensor<9000xf32> attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %y = dtf.reduce sum %x axes [1] : (tensor<9000x512xf32>) -> tensor<9000xf32>
  return %y : tensor<9000xf32>
}

// -----

// Neighbouring threads take neighbouring vectors of columns. They are long, so blocks may share them.
// CHECK-LABEL: func.func @columns
// CHECK: combine = @gpu_kernels::[[COMBINE:@[a-z0-9_]+]]{{.+}}outputs_per_block = 32
// CHECK: gpu.func {{.+}} workgroup(%{{.+}} : memref<1024xf32, #gpu.address_space<workgroup>>
// CHECK: llvm.load {{.+}} invariant {{.+}} -> vector<4xf32>
// CHECK-COUNT-8: gpu.shuffle xor
// CHECK-COUNT-2: gpu.barrier
// CHECK: gpu.func [[COMBINE]]
// CHECK: arith.maximumf
func.func @columns(%x: tensor<9000x512xf32>) -> tensor<512xf32> attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %y = dtf.reduce max %x axes [0] : (tensor<9000x512xf32>) -> tensor<512xf32>
  return %y : tensor<512xf32>
}

// -----

// A row that is centred is read once, and waits in registers for its sum.
// CHECK-LABEL: func.func @row_nest
// CHECK: threads_per_row = 32
// CHECK: llvm.load {{.+}} -> vector<4xf32>
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK-NOT: {{llvm.load|alloca|gpu.barrier}}
// CHECK: llvm.store {{.+}} : vector<4xf32>
func.func @row_nest(%x: tensor<?x128xf32>) -> tensor<?x128xf32> attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %bent = dtf.tanh %x : tensor<?x128xf32>
  %sums = dtf.reduce sum %bent axes [1] : (tensor<?x128xf32>) -> tensor<?xf32>
  %column = dtf.expand_dims %sums axes [1] : (tensor<?xf32>) -> tensor<?x1xf32>
  %y = dtf.sub %bent, %column : (tensor<?x128xf32>, tensor<?x1xf32>) -> tensor<?x128xf32>
  return %y : tensor<?x128xf32>
}

// -----

// Equal ops share a kernel, and a gather reports a bad index.
// CHECK-LABEL: func.func @builtins
// CHECK: dtf.fused_matmul {{.+}}bias_only{{.+}}tf32
// CHECK-COUNT-2: dtf.softmax {{.+}}rows = @gpu_kernels::@softmax_f32_32, threads_per_row = 32
// CHECK: gpu.func @softmax_f32_32
// CHECK-COUNT-10: gpu.shuffle xor
// CHECK-NOT: gpu.func @softmax
// CHECK: gpu.func @gather_i32_i64
// CHECK: llvm.atomicrmw xchg
!m = tensor<128x128xf32>
func.func @builtins(%x: !m, %bias: tensor<128xf32>, %picks: tensor<128xi64>) -> !m
    attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %product = dtf.matmul %x, %x : !m
  %logits = dtf.add %product, %bias : (!m, tensor<128xf32>) -> !m
  %once = dtf.softmax %logits : !m
  %twice = dtf.softmax %once : !m
  %y = dtf.gather %twice[%picks] axis 0 : (!m, tensor<128xi64>) -> !m
  return %y : !m
}

// -----

// A convolution of 16-bit floats adds up in f32, and its filter can be turned for cuDNN. A ReLU is
// never left to cuBLAS.
// CHECK-LABEL: func.func @narrow
// CHECK: dtf.conv_transpose {{.+}}sweep = @gpu_kernels::[[FOLD:@fold_bf16[_0-9a-f]+]], tf32, transpose_filter = @gpu_kernels::@transpose_i16}
// CHECK: dtf.fused_matmul
// CHECK-NOT: bias_
// CHECK-SAME: finish_lanes = 8
// CHECK: dtf.send {{.+}}to_gpu = 1
// CHECK: gpu.func [[FOLD]]
// CHECK: arith.addf {{.+}} : f32
// CHECK: arith.truncf {{.+}} : f32 to bf16
!image = tensor<1x8x8x8xbf16>
!m = tensor<8x8xbf16>
func.func @narrow(%dy: !image, %w: tensor<3x3x8x8xbf16>, %x: !m, %bias: tensor<8xbf16>) -> !image
    attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/device:GPU:0">} {
  %dx = dtf.conv_transpose %dy, %w padding same : (!image, tensor<3x3x8x8xbf16>) -> !image
  %zero = dtf.constant dense<0.0> : tensor<bf16>
  %product = dtf.matmul %x, %x : !m
  %shifted = dtf.add %product, %bias : (!m, tensor<8xbf16>) -> !m
  %y = dtf.maximum %shifted, %zero : (!m, tensor<bf16>) -> !m
  %sent = dtf.send %y to "/job:a/replica:0/task:0/device:GPU:1" channel 0 : !m
  return %dx : !image
}

// -----

// A small product in f32 has a kernel of its own, and so has one that may turn out to be small.
// CHECK-LABEL: func.func @products
// CHECK: dtf.matmul {{.+}}small = @gpu_kernels::[[SMALL:@product_100d[_0-9a-zA-F]+]]
// CHECK: dtf.matmul {{.+}}small = @gpu_kernels::@product_anyd
// CHECK: dtf.matmul
// CHECK-NOT: small
// CHECK: gpu.func [[SMALL]]
// CHECK: math.fma
// CHECK: gpu.barrier
!w = tensor<784x10xf32>
!large = tensor<1024x1024xf32>
func.func @products(%x: tensor<100x784xf32>, %open: tensor<?x784xf32>, %w: !w, %large: !large)
    -> (tensor<100x10xf32>, tensor<?x10xf32>, !large) attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %0 = dtf.matmul %x, %w : (tensor<100x784xf32>, !w) -> tensor<100x10xf32>
  %1 = dtf.matmul %open, %w : (tensor<?x784xf32>, !w) -> tensor<?x10xf32>
  %2 = dtf.matmul %large, %large : !large
  return %0, %1, %2 : tensor<100x10xf32>, tensor<?x10xf32>, !large
}

// -----

// In 16 bits, only a single row gets such a kernel, which adds up in f32.
// CHECK-LABEL: func.func @row
// CHECK: dtf.matmul {{.+}}small = @gpu_kernels::[[ROW:@product_bf16[_0-9a-zA-Z]+]]
// CHECK: dtf.matmul
// CHECK-NOT: small
// CHECK: gpu.func [[ROW]]
// CHECK: math.fma {{.+}} : f32
// CHECK: arith.truncf {{.+}} : f32 to bf16
!w = tensor<512x64xbf16>
func.func @row(%one: tensor<1x512xbf16>, %several: tensor<16x512xbf16>, %w: !w)
    -> (tensor<1x64xbf16>, tensor<16x64xbf16>) attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %0 = dtf.matmul %one, %w : (tensor<1x512xbf16>, !w) -> tensor<1x64xbf16>
  %1 = dtf.matmul %several, %w : (tensor<16x512xbf16>, !w) -> tensor<16x64xbf16>
  return %0, %1 : tensor<1x64xbf16>, tensor<16x64xbf16>
}

// -----

// Attention in 16 bits runs on the tensor cores. The query's gradient needs no second kernel.
// CHECK-LABEL: func.func @attention
// CHECK: dtf.attention {{.+}}over_queries = @gpu_kernels::[[ATTEND:@attend_bf16_64_64_c_[0-9A-F]+]]
// CHECK: dtf.attention_gradient of [0] {{.+}}offload = {over_queries = @gpu_kernels::@attend_dq_
// CHECK: dtf.attention_gradient of [1, 2] {{.+}}over_keys = @gpu_kernels::@attend_dk_dv_{{.+}}@attend_statistics_
// CHECK: gpu.func [[ATTEND]]
// CHECK: nvvm.cp.async.shared.global
// CHECK: nvvm.ldmatrix
// CHECK: nvvm.mma.sync
!h = tensor<?x4x?x64xbf16>
func.func @attention(%q: !h, %k: !h, %v: !h, %dy: !h) -> (!h, !h, !h, !h)
    attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %y = dtf.attention %q, %k, %v scale 0.125 causal : (!h, !h, !h) -> !h
  %dq = dtf.attention_gradient of [0] %q, %k, %v scale 0.125 causal given %dy : (!h, !h, !h, !h) -> !h
  %dk, %dv = dtf.attention_gradient of [1, 2] %q, %k, %v scale 0.25 given %dy : (!h, !h, !h, !h) -> (!h, !h)
  return %y, %dq, %dk, %dv : !h, !h, !h, !h
}

// -----

// A decoder's sizes are open, so each op gets one kernel for a token and another for a prompt.
// CHECK-LABEL: func.func @decoder
// CHECK: dtf.attention {{.+}}few_queries = @gpu_kernels::@attend_few_{{.+}}join_shares = {{.+}}over_queries = @gpu_kernels::@attend_many_
// CHECK: dtf.quantized_matmul {{.+}}dequantize = {{.+}}few_rows =
// CHECK: dtf.matmul {{.+}}one_row = @gpu_kernels::@product_1d{{.+}}small = @gpu_kernels::@product_anyd
// CHECK: dtf.launch {{.+}}only_moves
!h = tensor<1x4x?x64xf32>
func.func @decoder(%h: !h, %bytes: tensor<8x2x16xui8>, %scales: tensor<8x2xf32>, %w: tensor<64x64xf32>)
    -> (tensor<1x4x?x8xf32>, tensor<1x?x4x64xf32>) attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %y = dtf.attention %h, %h, %h scale 0.125 : (!h, !h, !h) -> !h
  %0 = dtf.quantized_matmul %y, %bytes bits 4 scales %scales
      : (!h, tensor<8x2x16xui8>, tensor<8x2xf32>) -> tensor<1x4x?x8xf32>
  %1 = dtf.matmul %y, %w : (!h, tensor<64x64xf32>) -> !h
  %2 = dtf.transpose %1 axes [0, 2, 1, 3] : (!h) -> tensor<1x?x4x64xf32>
  return %0, %2 : tensor<1x4x?x8xf32>, tensor<1x?x4x64xf32>
}

// -----

// A depthwise convolution needs no library. Windows that overlap are searched only once.
// CHECK-LABEL: func.func @windows
// CHECK: dtf.conv {{.+}}offload = {depthwise = @gpu_kernels::@depthwise_conv_bf16_{{[0-9a-f]+}}, elements_per_thread = 8 : i64, tf32}
// CHECK: dtf.unpool {{.+}}winners = @gpu_kernels::@winners_
// CHECK: dtf.unpool
// CHECK-NOT: winners
// CHECK: return
!image = tensor<2x8x8x16xbf16>
!half = tensor<2x4x4x16xbf16>
func.func @windows(%x: !image, %w: tensor<3x3x1x16xbf16>) -> (!image, !image)
    attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %y = dtf.conv %x, %w strides [2, 2] padding same : (!image, tensor<3x3x1x16xbf16>) -> !half
  %0 = dtf.unpool max %y by %x : !image window [3, 3] strides [2, 2] padding same : (!half) -> !image
  %1 = dtf.unpool max %y by %x : !image window [2, 2] strides [2, 2] : (!half) -> !image
  return %0, %1 : !image, !image
}

// -----

module @kernels {
  func.func @empty() {
    return
  }
}

func.func @by_hand() attributes {dtf.device = #dtf.device<"/gpu:0">} {
  // expected-error @below {{expected a launch of one loop nest}}
  %done = dtf.launch @kernels::@empty() dims [] loops [] shapes [] cost 1 {dtfgpu.offload = {}} : () -> ()
  return
}
