// Products that finish their results while those are still in registers. `dtf-fuse-epilogues`
// creates them, and they become instructions.

defvar Dtf_EpilogueElements = [F16, BF16, F32, F64];

class Dtf_EpilogueOp<string mnemonic, string opSummary, dag attributes, string format,
                     list<Trait> traits = []>
    : Dtf_Op<mnemonic, !listconcat([Pure, SameOperandsAndResultElementType, Dtf_OwnSizes,
                                    Dtf_Undivided, Dtf_OwnWork, Dtf_NoAliasing, Dtf_NoGradient, Dtf_GpuKernel], traits)> {
  let summary = opSummary;
  let description = [{
    The product is multiplied by `scale`, added to `bias` and then to `residual`, and kept between
    `low` and `high`. The two vectors run along its last axis, and the residual has its shape. A NaN
    stays. Only a GPU's partition may have it in 16 bits, and only a CPU's with a residual.

    The `terms` are the scale, if there is one, and then the residual, if it `has_residual`.
  }];
  let arguments = !con((ins RankedTensorOf<Dtf_EpilogueElements>:$a, RankedTensorOf<Dtf_EpilogueElements>:$b,
                            1DTensorOf<Dtf_EpilogueElements>:$bias,
                            Variadic<RankedTensorOf<Dtf_EpilogueElements>>:$terms,
                            F64Attr:$low, F64Attr:$high, UnitAttr:$has_residual), attributes);
  let results = (outs RankedTensorOf<Dtf_EpilogueElements>:$result);
  let assemblyFormat = format # " custom<Terms>($bias, $terms, $has_residual) `within` $low `,` $high"
      # Placement # "`:` functional-type(operands, results)";
  let extraClassDeclaration = [{
    // Each is null if there is none.
    ::mlir::Value getScale() { return getTerms().size() > getHasResidual() ? getTerms().front() : nullptr; }
    ::mlir::Value getResidual() { return getHasResidual() ? getTerms().back() : nullptr; }
  }];
  let hasVerifier = 1;
}

def Dtf_FusedMatmulOp : Dtf_EpilogueOp<"fused_matmul", "A `dtf.matmul` and its epilogue",
    (ins UnitAttr:$transpose_a, UnitAttr:$transpose_b),
    "$a (`transposed` $transpose_a^)? `,` $b (`transposed` $transpose_b^)?">;
def Dtf_FusedConvOp : Dtf_EpilogueOp<"fused_conv", "A `dtf.conv` and its epilogue",
    (ins Dtf_WindowAttr:$window), "$a `,` $b `` custom<Window>($window)", [Dtf_WindowOpInterface]>;

// Instructions.

foreach op = [Dtf_FusedMatmulOp, Dtf_FusedConvOp] in
  def : Dtf_Instruction<op, (ins Dtf_SteadyWeights:$steady_weights)> { let omitted = ["has_residual"]; }

def : Dtf_GpuInstruction<Dtf_FusedMatmulOp, (ins Dtf_ProductSettings, Dtf_EpilogueSettings)>;
def : Dtf_GpuInstruction<Dtf_FusedConvOp, (ins Dtf_ConvSettings, Dtf_EpilogueSettings)>;
