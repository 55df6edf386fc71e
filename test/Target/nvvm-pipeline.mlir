// RUN: dtf-opt %s --dtf-partition-pipeline --dtf-lowering-pipeline -o %t.mlir
// RUN: dtf-opt %t.mlir --dtf-lowering-pipeline --dtf-nvvm-pipeline | FileCheck %s

// Without the Toolkit there is still PTX, as long as the functions are common ones.
// RUN: env CUDA_HOME=%t.absent dtf-compile %s --entry=main -o %t.dtfb --ptx=- | FileCheck %s --check-prefix=PTX
// RUN: dtf-compile %s --entry=halves -o %t.dtfb --ptx=- | FileCheck %s --check-prefix=HALVES
// RUN: dtf-compile %s --entry=brain --gpu-arch=sm_90 -o %t.dtfb --ptx=- | FileCheck %s --check-prefix=BRAIN
// RUN: not env CUDA_HOME=%t.absent dtf-compile %s --entry=rare -o %t.dtfb 2>&1 | FileCheck %s --check-prefix=RARE

// Settings that the runtime would refuse are an error of the compiler already.
// RUN: sed 's/size_steps =/size_stops =/' %t.mlir > %t.faulty.mlir
// RUN: not dtf-compile %t.faulty.mlir --entry=main -o %t.dtfb 2>&1 | FileCheck %s --check-prefix=FAULTY
// FAULTY: error: 'dtfgpu.offload' does not fit: the instruction 'gpu.launch' has the unknown attribute 'size_stops'

// CHECK: gpu.module @gpu_kernels
// CHECK: llvm.func @kernel_{{.+}}nvvm.kernel
// CHECK: nvvm.read.ptx.sreg.tid.x
// CHECK: llvm.call @__nv_expf
// CHECK: nvvm.shfl.sync bfly
// CHECK: nvvm.barrier0

// PTX: .target sm_80
// PTX: ld.global.v4.b32
// PTX: sqrt.rn.ftz.f32
// PTX: shfl.sync.bfly.b32
// PTX: bar.sync

// Only f32 takes subnormals for 0.
// HALVES-NOT: ftz
// HALVES: add.rn.f16

// bf16 does too, which the instructions that sm_90 has for it cannot.
// BRAIN: .target sm_80
// BRAIN: setp.ge.ftz.f32

// RARE: error: 'tanf' on a GPU needs {{.+}}libdevice.10.bc {{.+}}install the CUDA Toolkit

module attributes {dtf.cluster = #dtf.cluster<#dtf.task<"worker:0", gpus = 1>>} {
  func.func @main(%x: tensor<4096xf32>) -> tensor<f32> {
    %root = dtf.sqrt %x : tensor<4096xf32>
    %power = dtf.exp %root : tensor<4096xf32>
    %y = dtf.reduce sum %power axes [0] : (tensor<4096xf32>) -> tensor<f32>
    return %y : tensor<f32>
  }

  func.func @halves(%x: tensor<64xf16>) -> tensor<64xf16> {
    %y = dtf.add %x, %x : tensor<64xf16>
    return %y : tensor<64xf16>
  }

  func.func @brain(%x: tensor<64xbf16>, %y: tensor<64xbf16>) -> tensor<64xi1> {
    %z = dtf.compare ge %x, %y : (tensor<64xbf16>, tensor<64xbf16>) -> tensor<64xi1>
    return %z : tensor<64xi1>
  }

  func.func @rare(%x: tensor<f32>) -> tensor<f32> {
    %y = dtf.tan %x : tensor<f32>
    return %y : tensor<f32>
  }
}
