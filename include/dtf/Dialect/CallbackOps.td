// Functions that run in the script which started a task, and the results whose rank only they know.

def Dtf_CallbackOp : Dtf_EffectOp<"callback", [MemRead, MemWrite],
    [AttrSizedOperandSegments, Dtf_HostEffect, Dtf_Waiting]> {
  let summary = "Calls a Python function in the script that started this op's task";
  let description = [{
    `function` is the name under which TensorFlow has registered it there. The op fails if the task
    has no script, or the function raises an exception or gives other types than these. A result that
    is a box takes any tensor, and an argument of boxes arrives as `dtf.unbox` would give it.
  }];
  let arguments = (ins StrAttr:$function, Variadic<Dtf_Tensor>:$inputs,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Variadic<Dtf_Tensor>:$values, Dtf_TokenType:$done);
  let assemblyFormat = "$function `(` $inputs `)`" # After # Placement #
                       "`:` functional-type($inputs, $values)";
}

def Dtf_AnyBox : Type<0DTensorOf<[Dtf_BoxType]>.predicate, "tensor<!dtf.box>", "::mlir::RankedTensorType">;

def Dtf_BoxOp : Dtf_Op<"box", [Pure, Dtf_Bookkeeping<Dtf_CpuOnly>]> {
  let summary = "Boxes the elements under a shape whose length is known only when it runs";
  let arguments = (ins Dtf_Vector:$elements, Dtf_ShapeVector:$shape);
  let results = (outs Dtf_AnyBox:$result);
  let assemblyFormat = "$elements `as` $shape" # Placement #
                       "`:` type($elements) `,` type($shape) `->` type($result)";
}

def Dtf_UnboxOp : Dtf_Op<"unbox", [Pure, Dtf_HostEffect]> {
  let summary = "The tensor in a box, and its shape";
  let description = [{
    Several boxes must hold tensors of one shape, which are stacked. It fails unless the tensor has
    the result's type. Before that, it `flattens` the tensor to a vector, or `pads` a lower rank with
    leading axes of size 1, as a broadcast does. `shape` is the one from before.
  }];
  let arguments = (ins RankedTensorOf<[Dtf_BoxType]>:$boxes, UnitAttr:$flattens, UnitAttr:$pads);
  let results = (outs Dtf_Tensor:$result, Dtf_ShapeVector:$shape);
  let assemblyFormat = "$boxes (`flattens` $flattens^)? (`pads` $pads^)?" # Placement #
                       "`:` type($boxes) `->` type($result) `,` type($shape)";
}

// Instructions.

def : Dtf_Instruction<Dtf_CallbackOp, effect = "Lasting">;
def : Dtf_Instruction<Dtf_BoxOp>;
def : Dtf_Instruction<Dtf_UnboxOp>;
