// The ops in which a transformer spends its time, and which no formula of others does as fast.

def Dtf_AxesOfHeads : DefaultValuedAttr<DenseI64ArrayAttr, "{0, 1, 2, 3}">;

def Dtf_AttentionOp : Dtf_Op<"attention",
    [Pure, AllElementTypesMatch<["query", "key", "value", "result"]>, Dtf_OwnSizes, Dtf_OwnSharding, Dtf_OwnWork,
     Dtf_NoAliasing, Dtf_OwnGradient, Dtf_GpuKernel, Dtf_Decomposes]> {
  let summary = "softmax(scale * query * transpose(key) + bias) * value, for each head";
  let description = [{
    The query and the result are [batch, heads, queries, depth], the key and the value are
    [batch, groups, keys, depth], and the bias is [batch, heads, queries, keys]. Adjacent heads share a
    group. The batches broadcast, and so do the queries and all of the bias. The numbers of heads and
    groups are static. Beside operands of 16 bits, the bias may be in f32. A CPU holds only a few rows
    of the scores at a time, and so does a GPU in 16 bits or with a cache.

    A tensor with `axes` is stored in another order, from which a `dtf.transpose` by those gives the
    order above. Its depth stays last.

    If it is `causal`, the last query sees all keys, and each one before it sees one less. If it is
    `quiet`, a query whose weights would be NaN, as when it sees no key, gives zeros.
    Created by `dtf-optimize` and by the ONNX front end.
  }];
  let arguments = (ins 4DTensorOf<[Dtf_Float]>:$query, 4DTensorOf<[Dtf_Float]>:$key, 4DTensorOf<[Dtf_Float]>:$value,
                       Optional<4DTensorOf<[Dtf_Float]>>:$bias, F64Attr:$scale, UnitAttr:$causal, UnitAttr:$quiet,
                       Dtf_AxesOfHeads:$query_axes, Dtf_AxesOfHeads:$key_axes, Dtf_AxesOfHeads:$value_axes,
                       Dtf_AxesOfHeads:$result_axes);
  let results = (outs 4DTensorOf<[Dtf_Float]>:$result);
  let assemblyFormat = "$query (`axes` $query_axes^)? `,` $key (`axes` $key_axes^)? `,` "
      # "$value (`axes` $value_axes^)? `scale` $scale (`plus` $bias^)? (`causal` $causal^)? "
      # "(`quiet` $quiet^)? (`gives` `axes` $result_axes^)?" # Placement # "`:` functional-type(operands, results)";
  let extraClassDeclaration = [{
    /// Those of the query, the key or the value, by its operand's number.
    ::llvm::ArrayRef<int64_t> axesOf(unsigned index) {
      return index == 0 ? getQueryAxes() : index == 1 ? getKeyAxes() : getValueAxes();
    }
  }];
  let hasVerifier = 1;
}

def Dtf_AttentionGradientOp : Dtf_Op<"attention_gradient",
    [Pure, AllElementTypesMatch<["query", "key", "value", "gradient"]>, Dtf_OwnSizes, Dtf_OwnSharding, Dtf_OwnWork,
     Dtf_NoAliasing, Dtf_OwnGradient, Dtf_GpuKernel, Dtf_Decomposes]> {
  let summary = "The gradients of a `dtf.attention`'s query, key or value, given that of its result";
  let description = [{
    `of` says which gradients it gives, in ascending order: 0 is the query's, 1 the key's and 2 the
    value's. Each is stored in its operand's order, and has the sizes to which that operand was
    broadcast. It computes the scores again, in the same way as `dtf.attention`.

    Created by `dtf-differentiate` and `dtf-optimize` with one result, so that it can be divided.
    `dtf-fuse` then merges those that have the same operands.
  }];
  let arguments = (ins 4DTensorOf<[Dtf_Float]>:$query, 4DTensorOf<[Dtf_Float]>:$key, 4DTensorOf<[Dtf_Float]>:$value,
                       4DTensorOf<[Dtf_Float]>:$gradient, Optional<4DTensorOf<[Dtf_Float]>>:$bias,
                       DenseI64ArrayAttr:$of, F64Attr:$scale, UnitAttr:$causal, UnitAttr:$quiet,
                       Dtf_AxesOfHeads:$query_axes, Dtf_AxesOfHeads:$key_axes, Dtf_AxesOfHeads:$value_axes,
                       Dtf_AxesOfHeads:$gradient_axes);
  let results = (outs Variadic<4DTensorOf<[Dtf_Float]>>:$gradients);
  let assemblyFormat = "`of` $of $query (`axes` $query_axes^)? `,` $key (`axes` $key_axes^)? `,` "
      # "$value (`axes` $value_axes^)? `scale` $scale (`plus` $bias^)? (`causal` $causal^)? "
      # "(`quiet` $quiet^)? `given` $gradient (`axes` $gradient_axes^)?" # Placement
      # "`:` functional-type(operands, results)";
  let extraClassDeclaration = [{
    /// Those of the query, the key, the value or the gradient, by its operand's number.
    ::llvm::ArrayRef<int64_t> axesOf(unsigned index) {
      return std::array{getQueryAxes(), getKeyAxes(), getValueAxes(), getGradientAxes()}[index];
    }
  }];
  let hasVerifier = 1;
}

def Dtf_QuantizedMatmulOp : Dtf_InferredOp<"quantized_matmul",
    [AllElementTypesMatch<["input", "scales"]>, Dtf_OwnSizes, Dtf_OwnSharding, Dtf_OwnWork, Dtf_NoAliasing,
     Dtf_OwnGradient, Dtf_GpuKernel, Dtf_Decomposes]> {
  let summary = "The product of rows of floats with weights of 2, 4 or 8 bits";
  let description = [{
    The weights are [columns, blocks, bytes]: each column's depth is cut into blocks, and a byte holds
    its first weight in its lowest bits. A weight stands for `(weight - zero) * scale`, with the scale
    and the zero of its block. The scales are [columns, blocks]. A column's `zeros` are packed as its
    weights are, and without them each is half of the range. The weights are read where they are.

    If it is `rounding`, it may first round each 32 numbers of a row to multiples of a 127th of their
    largest, and multiply integers.
  }];
  defvar Bytes = [UI8];
  let arguments = (ins Non0RankedTensorOf<[Dtf_Float]>:$input, 3DTensorOf<Bytes>:$weights,
                       2DTensorOf<[Dtf_Float]>:$scales, Optional<2DTensorOf<Bytes>>:$zeros, I64Attr:$bits,
                       UnitAttr:$rounding);
  let results = (outs Dtf_FloatTensor:$result);
  let assemblyFormat = "$input `,` $weights `bits` $bits `scales` $scales (`zeros` $zeros^)? (`rounding` $rounding^)?"
      # Placement # "`:` functional-type(operands, results)";
}

def Dtf_RotaryOp : Dtf_InferredOp<"rotary",
    [SameOperandsElementType, Dtf_OwnSizes, Dtf_Undivided, Dtf_WorkPerElement<3>, Dtf_NoAliasing, Dtf_NoGradient,
     Dtf_GpuKernel]> {
  let summary = "A rotary embedding: x * cosines + swapped(x) * sines";
  let description = [{
    `x` is the input as a `dtf.transpose` by `axes` would give it. Its last axis stays last, and has a
    static, even size, which both tables share. The other axes broadcast. `swapped` exchanges the two
    halves of the last axis. If the op is `negating`, the half that then comes first changes its sign.

    Only a GPU takes floats of 16 bits. Created by `dtf-fuse-rotations`.
  }];
  defvar Heads = 4DTensorOf<[F32, F16, BF16]>;
  let arguments = (ins Heads:$input, Heads:$cosines, Heads:$sines, Dtf_AxesOfHeads:$axes, UnitAttr:$negating);
  let results = (outs Heads:$result);
  let hasVerifier = 1;
  let assemblyFormat = "$input (`axes` $axes^)? `cosines` $cosines `sines` $sines (`negating` $negating^)?"
      # Placement # "`:` functional-type(operands, results)";
}

// Instructions.

foreach op = [Dtf_AttentionOp, Dtf_AttentionGradientOp, Dtf_QuantizedMatmulOp, Dtf_RotaryOp] in
  def : Dtf_Instruction<op>;
// `few_queries` gives each query blocks of its own, whose shares of the keys `join_shares` puts together.
def : Dtf_GpuInstruction<Dtf_AttentionOp,
    (ins SymbolRefAttr:$over_queries, DefaultValuedAttr<I64Attr, "128">:$queries_per_block,
         OptionalAttr<SymbolRefAttr>:$few_queries, OptionalAttr<SymbolRefAttr>:$join_shares)>;
// The second kernel is there if the key or the value needs its gradient.
def : Dtf_GpuInstruction<Dtf_AttentionGradientOp,
    (ins SymbolRefAttr:$over_queries, OptionalAttr<SymbolRefAttr>:$over_keys)>;
// Many rows are multiplied by cuBLAS, with the floats that `dequantize` writes.
def : Dtf_GpuInstruction<Dtf_QuantizedMatmulOp,
    (ins SymbolRefAttr:$few_rows, I64Attr:$columns_per_warp, SymbolRefAttr:$dequantize, UnitAttr:$tf32)>;
def : Dtf_GpuInstruction<Dtf_RotaryOp, (ins SymbolRefAttr:$rotate, I64Attr:$elements_per_thread)>;
