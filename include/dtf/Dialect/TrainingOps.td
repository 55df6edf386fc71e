// Ops that `dtf-differentiate` replaces.

// No pass after that sees it.
def Dtf_GradientRequest : Dtf_Opaque<Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_CpuOnly>;

def Dtf_GradientsOp : Dtf_Op<"gradients", [Pure, Dtf_GradientRequest]> {
  let summary = "The gradients of the sum of a tensor's elements";
  let description = [{
    Each source is a tensor, or a variable, which stands for all its reads. Only ops in this op's own block,
    and in the regions there, are differentiated. The new ops go where this op asks, or if it is `colocated`, where the ops that
    they differentiate do.
  }];
  let arguments = (ins Dtf_FloatTensor:$output, Variadic<AnyTypeOf<[Dtf_FloatTensor, Dtf_VariableType]>>:$sources,
                       UnitAttr:$colocated);
  let results = (outs Variadic<Dtf_FloatTensor>:$gradients);
  let assemblyFormat = "$output `by` `(` $sources `)` (`colocated` $colocated^)?" # Placement
                       # "`:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Dtf_StopGradientOp : Dtf_Op<"stop_gradient",
    [Pure, AllTypesMatch<["input", "result"]>, Dtf_OpaqueSizes, Dtf_Undivided, Dtf_WorkPerElement<1>,
     Dtf_MayAlias, Dtf_ZeroGradient, Dtf_CpuOnly]> {
  let summary = "The same tensor, but constant as far as gradients go";
  let arguments = (ins Dtf_FloatTensor:$input);
  let results = (outs Dtf_FloatTensor:$result);
  let assemblyFormat = "$input" # Placement # "`:` type($input)";
}

def Dtf_MinimizeOp : Dtf_EffectOp<"minimize", [MemRead, MemWrite],
    [AttrSizedOperandSegments, Dtf_GradientRequest]> {
  let summary = "Takes one step of an optimizer down the gradient of a loss";
  let description = [{
    It updates the variables that it is `over`, or else all float variables that the loss depends on,
    and then adds 1 to the variable that it is `counting`. The optimizer's slots are variables beside
    their own, which the entry `init` initializes. docs/training.md lists the settings.
  }];
  let arguments = (ins Dtf_FloatTensor:$loss, Dtf_Optimizer:$optimizer, 0DTensorOf<[Dtf_Float]>:$rate,
                       OptionalAttr<DictionaryAttr>:$settings, Variadic<Dtf_VariableType>:$variables,
                       Optional<Dtf_StepVariable>:$counter, Variadic<Dtf_TokenType>:$after, UnitAttr:$colocated);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$loss `by` $optimizer `(` $rate (`,` $settings^)? `)` "
      # "(`over` `(` $variables^ `:` type($variables) `)`)? (`counting` $counter^)? (`colocated` $colocated^)?"
      # After # Placement # "`:` type($loss) `,` type($rate)";
}
