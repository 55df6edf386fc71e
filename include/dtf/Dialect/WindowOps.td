// Ops that slide a window over images, which are [batch, height, width, channels]. A window is
// written `window [h, w] strides [h, w] dilations [h, w] padding [top, bottom, left, right]`, with
// any part left out, or with `padding same`.

class Dtf_WindowFormat {
  string Window = " `` custom<Window>($window) ";
  string Types = "`:` functional-type(operands, results)";
}

def Dtf_Convolution : TraitList<[Dtf_OwnSharding, Dtf_OwnWork, Dtf_NoAliasing, Dtf_OwnGradient, Dtf_GpuKernelForFloats,
                                 Dtf_Decomposes]>;
class Dtf_Pooling<int additions> : TraitList<[Dtf_OwnSharding, Dtf_WorkPerElement<additions>, Dtf_NoAliasing,
                                              Dtf_OwnGradient, Dtf_GpuKernel, Dtf_Decomposes]>;

def Dtf_ConvOp : Dtf_InferredOp<"conv",
    [Dtf_WindowOpInterface, AllElementTypesMatch<["image", "filter"]>, Dtf_OwnSizes, Dtf_Convolution]>, Dtf_WindowFormat {
  let summary = "Correlates images with a filter";
  let description = [{
    The filter is [height, width, input channels, output channels]. If the image has `g` times as many
    channels, both kinds are split into `g` groups that do not mix: with one input channel, that is a
    depthwise convolution. The padding is zeros.
  }];
  let arguments = (ins Dtf_Images:$image, Dtf_Images:$filter, Dtf_WindowAttr:$window);
  let results = (outs Dtf_Images:$result);
  let assemblyFormat = "$image `,` $filter" # Window # Placement # Types;
}

def Dtf_WideningConvOp : Dtf_InferredOp<"widening_conv",
    [Dtf_WindowOpInterface, Dtf_OwnSizes, Dtf_OwnSharding, Dtf_OwnWork, Dtf_NoAliasing, Dtf_NoGradient,
     Dtf_GpuKernel, Dtf_Decomposes]>, Dtf_WindowFormat {
  let summary = "A `dtf.conv` of bytes, whose sums have 32 bits";
  let description = [{
    It has one group. Its padding holds `fill`, which for a quantized image is the byte that stands
    for zero. A GPU computes it in f64, which is exact. Created by the ONNX front end.
  }];
  let arguments = (ins 4DTensorOf<[UI8]>:$image, 4DTensorOf<[I8]>:$filter, 0DTensorOf<[UI8]>:$fill,
                       Dtf_WindowAttr:$window);
  let results = (outs 4DTensorOf<[I32]>:$result);
  let assemblyFormat = "$image `,` $filter `fill` $fill" # Window # Placement # Types;
}

class Dtf_ConvAdjointOp<string mnemonic, string opSummary, string first, string second>
    : Dtf_Op<mnemonic,
    [Pure, Dtf_WindowOpInterface, AllElementTypesMatch<[first, second, "result"]>, Dtf_GivenSizes,
     Dtf_Convolution]>,
      Dtf_WindowFormat {
  let summary = opSummary;
  let arguments = !con(!dag(ins, [Dtf_Images, Dtf_Images], [first, second]),
                       (ins Variadic<Dtf_Size>:$sizes, Dtf_WindowAttr:$window));
  let results = (outs Dtf_Images:$result);
  let assemblyFormat = "$" # first # " `,` $" # second # Window # Sizes # Placement
      # "`:` custom<Signature>(type($" # first # "), type($" # second # "), type($result))";
  let hasVerifier = 1;
}

def Dtf_ConvTransposeOp : Dtf_ConvAdjointOp<"conv_transpose",
    "The gradient of a `dtf.conv`'s image, given that of its output", "output", "filter">;
def Dtf_ConvFilterOp : Dtf_ConvAdjointOp<"conv_filter",
    "The gradient of a `dtf.conv`'s filter, given that of its output", "image", "output">;

def Dtf_PoolOp : Dtf_InferredOp<"pool", [Dtf_WindowOpInterface, Dtf_OwnSizes, Dtf_Pooling<20>]>, Dtf_WindowFormat {
  let summary = "The `max`, `mean` or `sum` of each window, channel by channel";
  let description = [{
    Padding does not count, even in a mean. A `max` that is `by` another image takes the element at
    which that one has its first maximum.
  }];
  let arguments = (ins Dtf_Reduction:$reduction, Dtf_Images:$image, Optional<Dtf_Images>:$guide,
                       Dtf_WindowAttr:$window);
  let results = (outs Dtf_Images:$result);
  let assemblyFormat = "$reduction $image (`by` $guide^)?" # Window # Placement # Types;
  let hasVerifier = 1;
}

def Dtf_UnpoolOp : Dtf_Op<"unpool",
    [Pure, Dtf_WindowOpInterface, AttrSizedOperandSegments, AllElementTypesMatch<["output", "result"]>,
     Dtf_GivenSizes, Dtf_Pooling<50>]>, Dtf_WindowFormat {
  let summary = "The gradient of a `dtf.pool`'s image, given that of its output";
  let description = "A `max` is `by` the image that was pooled, and goes to each window's first maximum.";
  let arguments = (ins Dtf_Reduction:$reduction, Dtf_Images:$output, Optional<Dtf_Images>:$guide,
                       Variadic<Dtf_Size>:$sizes, Dtf_WindowAttr:$window);
  let results = (outs Dtf_Images:$result);
  let assemblyFormat = "$reduction $output (`by` $guide^ `:` type($guide))?" # Window # Sizes # Placement
      # "`:` custom<Signature>(type($output), type($result))";
  let hasVerifier = 1;
}

// Instructions.

foreach op = [Dtf_ConvOp, Dtf_WideningConvOp] in
  def : Dtf_Instruction<op, (ins Dtf_SteadyWeights:$steady_weights)>;
foreach op = [Dtf_ConvTransposeOp, Dtf_ConvFilterOp, Dtf_PoolOp, Dtf_UnpoolOp] in
  def : Dtf_Instruction<op>;

foreach op = [Dtf_ConvOp, Dtf_ConvTransposeOp, Dtf_ConvFilterOp] in
  def : Dtf_GpuInstruction<op, (ins Dtf_ConvSettings)>;
// With `winners`, that kernel first notes the tap of each window's maximum, and `sweep` reads those.
foreach op = [Dtf_PoolOp, Dtf_UnpoolOp] in
  def : Dtf_GpuInstruction<op,
      (ins SymbolRefAttr:$sweep, I64Attr:$elements_per_thread, OptionalAttr<SymbolRefAttr>:$winners)>;
