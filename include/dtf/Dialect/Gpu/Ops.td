#ifndef DTF_DIALECT_GPU_OPS_TD
#define DTF_DIALECT_GPU_OPS_TD

include "dtf/Dialect/InstructionBase.td"
include "dtf/Dialect/Traits.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def DtfGpu_Dialect : Dialect {
  let name = "dtfgpu";
  let cppNamespace = "::dtf::gpu";
  let summary = "How a GPU's partition shares its work with the host";
  let description = [{
    An op with the attribute `dtfgpu.offload` runs on the GPU, and any other on the host. The
    attribute is a dictionary of what the op's instruction needs: its kernels, and how to launch them.

    A tensor's type does not say where it is, since that may depend on the branch that made it.
  }];
  let hasOperationAttrVerify = 1;
}

class DtfGpu_CopyOp<string mnemonic, string opSummary>
    : Op<DtfGpu_Dialect, mnemonic, [Pure, SameOperandsAndResultType,
                                    Dtf_Opaque<Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_GpuCarrier>]> {
  let summary = opSummary;
  let description = [{
    A tensor that is there already, or is undefined, passes as it is. Created by `dtf-insert-copies`.
  }];
  let arguments = (ins AnyRankedTensor:$input);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def DtfGpu_UploadOp : DtfGpu_CopyOp<"upload", "Copies a tensor to the GPU, without waiting">;
def DtfGpu_DownloadOp : DtfGpu_CopyOp<"download",
    "Waits for the GPU and its checks, and copies a tensor, or a list's items, to the host">;

def : Dtf_GpuInstruction<DtfGpu_UploadOp>;
def : Dtf_GpuInstruction<DtfGpu_DownloadOp>;

#endif
