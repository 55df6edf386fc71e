// Ops on single elements. Their operands broadcast as in NumPy.

class Dtf_ElementwiseOp<string mnemonic, string opSummary, code element, list<Trait> traits = []>
    : Dtf_InferredOp<mnemonic, !listconcat([Dtf_Elementwise], traits)> {
  let summary = opSummary;
  let hasFolder = 1;
  let moreDefinitions = [{
    ::llvm::LogicalResult $cppClass::inferReturnTypes(
        ::mlir::MLIRContext *context, std::optional<::mlir::Location> location, Adaptor adaptor,
        ::llvm::SmallVectorImpl<::mlir::Type> &types) {
      return inferBroadcast(location, adaptor.getOperands(), }] # element # [{, types);
    }
    ::mlir::OpFoldResult $cppClass::fold(FoldAdaptor adaptor) {
      return foldElementwise(*this, adaptor.getOperands());
    }
  }];
}

defvar LastOperandElement = "::mlir::getElementTypeOrSelf(adaptor.getOperands().back())";

class Dtf_UnaryOp<string mnemonic, string opSummary, Type type = Dtf_FloatTensor>
    : Dtf_ElementwiseOp<mnemonic, opSummary, LastOperandElement> {
  let arguments = (ins type:$input);
  let results = (outs type:$result);
  let assemblyFormat = "$input" # InputToResult;
}

class Dtf_BinaryOp<string mnemonic, string opSummary, Type type = Dtf_NumberTensor>
    : Dtf_ElementwiseOp<mnemonic, opSummary, LastOperandElement,
                        [AllElementTypesMatch<["lhs", "rhs"]>]> {
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
  let assemblyFormat =
      "$lhs `,` $rhs" # Placement # "`:` custom<Signature>(type($lhs), type($rhs), type($result))";
}

def Dtf_NegOp : Dtf_UnaryOp<"neg", "-x", Dtf_NumberTensor>;
def Dtf_AbsOp : Dtf_UnaryOp<"abs", "|x|", Dtf_NumberTensor>;
def Dtf_SignOp : Dtf_UnaryOp<"sign", "-1, 0 or 1; NaN for NaN", Dtf_NumberTensor>;
def Dtf_NotOp : Dtf_UnaryOp<"not", "Flips every bit", Dtf_BitsTensor>;
def Dtf_FloorOp : Dtf_UnaryOp<"floor", "Rounds down">;
def Dtf_CeilOp : Dtf_UnaryOp<"ceil", "Rounds up">;
def Dtf_RoundOp : Dtf_UnaryOp<"round", "Rounds to the nearest integer, and ties to the even one">;
def Dtf_SqrtOp : Dtf_UnaryOp<"sqrt", "The square root">;
def Dtf_ExpOp : Dtf_UnaryOp<"exp", "e to the power x">;
def Dtf_Expm1Op : Dtf_UnaryOp<"expm1", "exp(x) - 1, accurate near 0">;
def Dtf_LogOp : Dtf_UnaryOp<"log", "The natural logarithm">;
def Dtf_Log1pOp : Dtf_UnaryOp<"log1p", "log(1 + x), accurate near 0">;
def Dtf_SinOp : Dtf_UnaryOp<"sin", "The sine of radians">;
def Dtf_CosOp : Dtf_UnaryOp<"cos", "The cosine of radians">;
def Dtf_TanOp : Dtf_UnaryOp<"tan", "The tangent of radians">;
def Dtf_AsinOp : Dtf_UnaryOp<"asin", "The inverse sine">;
def Dtf_AcosOp : Dtf_UnaryOp<"acos", "The inverse cosine">;
def Dtf_AtanOp : Dtf_UnaryOp<"atan", "The inverse tangent">;
def Dtf_SinhOp : Dtf_UnaryOp<"sinh", "The hyperbolic sine">;
def Dtf_CoshOp : Dtf_UnaryOp<"cosh", "The hyperbolic cosine">;
def Dtf_TanhOp : Dtf_UnaryOp<"tanh", "The hyperbolic tangent">;
def Dtf_SigmoidOp : Dtf_UnaryOp<"sigmoid", "1 / (1 + exp(-x))">;
def Dtf_ErfOp : Dtf_UnaryOp<"erf", "The error function">;
def Dtf_ErfcOp : Dtf_UnaryOp<"erfc", "1 - erf(x), accurate for large x">;

def Dtf_AddOp : Dtf_BinaryOp<"add", "x + y; integers wrap around">;
def Dtf_SubOp : Dtf_BinaryOp<"sub", "x - y; integers wrap around">;
def Dtf_MulOp : Dtf_BinaryOp<"mul", "x * y; integers wrap around">;
def Dtf_DivOp : Dtf_BinaryOp<"div", "x / y; integers round toward zero, and a divisor of 0 fails the step">;
def Dtf_RemOp : Dtf_BinaryOp<"rem", "What `dtf.div` leaves, with the sign of x">;
def Dtf_FloorDivOp : Dtf_BinaryOp<"floor_div", "x / y, rounded down">;
def Dtf_FloorModOp : Dtf_BinaryOp<"floor_mod", "What `dtf.floor_div` leaves, with the sign of y">;
def Dtf_PowOp : Dtf_BinaryOp<"pow", "x to the power y; a negative integer exponent fails the step">;
def Dtf_MaximumOp : Dtf_BinaryOp<"maximum", "The larger; NaN if either is">;
def Dtf_MinimumOp : Dtf_BinaryOp<"minimum", "The smaller; NaN if either is">;
def Dtf_Atan2Op : Dtf_BinaryOp<"atan2", "The angle of the point (rhs, lhs)", Dtf_FloatTensor>;
def Dtf_AndOp : Dtf_BinaryOp<"and", "The bits that both have", Dtf_BitsTensor>;
def Dtf_OrOp : Dtf_BinaryOp<"or", "The bits that either has", Dtf_BitsTensor>;
def Dtf_XorOp : Dtf_BinaryOp<"xor", "The bits that only one has", Dtf_BitsTensor>;
def Dtf_ShiftLeftOp
    : Dtf_BinaryOp<"shift_left", "x << y, with y clamped to the width", Dtf_IntegerTensor>;
def Dtf_ShiftRightOp
    : Dtf_BinaryOp<"shift_right", "x >> y, with y clamped to the width", Dtf_IntegerTensor>;

def Dtf_CompareOp : Dtf_ElementwiseOp<"compare", "Compares; with a NaN, only `ne` holds",
                                      "::mlir::IntegerType::get(context, 1)",
                                      [AllElementTypesMatch<["lhs", "rhs"]>]> {
  let arguments = (ins Dtf_Comparison:$comparison, Dtf_PlainTensor:$lhs, Dtf_PlainTensor:$rhs);
  let results = (outs Dtf_BoolTensor:$result);
  let assemblyFormat =
      "$comparison $lhs `,` $rhs" # Placement # "`:` functional-type(operands, results)";
}

def Dtf_SelectOp : Dtf_ElementwiseOp<"select", "Takes each element from one of two tensors",
                                     LastOperandElement,
                                     [AllElementTypesMatch<["if_true", "if_false"]>]> {
  let arguments = (ins Dtf_BoolTensor:$condition, Dtf_PlainTensor:$if_true,
                       Dtf_PlainTensor:$if_false);
  let results = (outs Dtf_PlainTensor:$result);
  let assemblyFormat = "operands" # Placement # "`:` functional-type(operands, results)";
}

def Dtf_CastOp : Dtf_Op<"cast", [Pure, Dtf_Elementwise, AllShapesMatch<["input", "result"]>]> {
  let summary = "Converts elements to another type";
  let description = [{
    Floats become integers by rounding toward zero, and all but zero becomes true. A NaN, or a float
    beyond `i32` or `i64`, becomes that type's least value. Other integer types get the low bits of
    that result: `ui32` and `ui64` from `i64`, and narrower ones from `i32`. `ui64` keeps all that fits it.
  }];
  let arguments = (ins Dtf_PlainTensor:$input);
  let results = (outs Dtf_PlainTensor:$result);
  let assemblyFormat = "$input" # InputToResult;
  let hasFolder = 1;
}
