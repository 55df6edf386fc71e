// Ops on single elements. Their operands broadcast as in NumPy.

// What one element costs, in additions.
defvar Arithmetic = "1";
defvar Division = "4";
defvar Polynomial = "8";
defvar LibraryCall = "64";
defvar PolynomialInF32 = !strconcat("getType().getElementType().isF32() ? 16 : ", LibraryCall);

// The gradients of the two operands `a` and `b`, before they are summed to those operands' shapes.
class Dtf_Gradients<code first, code second> : Dtf_Gradient<
    "(index == 0 ? " # first # " : " # second # ").sumTo(x.shape())",
    "[[maybe_unused]] Expr a = backward.builder(getLhs()), b = backward.builder(getRhs()); ">;
// All goes to the operand that is chosen, and in a tie to the first.
class Dtf_ChoiceGradients<string firstWins>
    : Dtf_Gradients<"zeroUnless(a.compare(Comparison::" # firstWins # ", b), dy)",
                    "zeroUnless(apply<NotOp>(a.compare(Comparison::" # firstWins # ", b)), dy)">;
def Dtf_RemainderGradients : Dtf_Gradients<"dy", "-dy * apply<RoundOp>((a - y) / b)">;
class Dtf_ErfGradient<code dy> : Dtf_Gradient<dy # " * (2 * std::numbers::inv_sqrtpi * apply<ExpOp>(-(x * x)))">;

def Dtf_ChecksDivisor : Dtf_Answer<Dtf_CheckedOpInterface,
    "std::optional<OperandCheck> $cppClass::getOperandCheck() { return checkOfDivisor(getType()); }">;

class Dtf_ElementwiseOp<string mnemonic, string opSummary, code element, code cost, list<Trait> traits>
    : Dtf_InferredOp<mnemonic, !listconcat([Dtf_Elementwise<cost>], traits)> {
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

class Dtf_UnaryOp<string mnemonic, string opSummary, code cost, Trait gradient, Type type = Dtf_FloatTensor>
    : Dtf_ElementwiseOp<mnemonic, opSummary, LastOperandElement, cost, [gradient]> {
  let arguments = (ins type:$input);
  let results = (outs type:$result);
  let assemblyFormat = "$input" # InputToResult;
}

class Dtf_BinaryOp<string mnemonic, string opSummary, code cost, list<Trait> traits, Type type = Dtf_NumberTensor>
    : Dtf_ElementwiseOp<mnemonic, opSummary, LastOperandElement, cost,
                        !listconcat([AllElementTypesMatch<["lhs", "rhs"]>], traits)> {
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
  let assemblyFormat =
      "$lhs `,` $rhs" # Placement # "`:` custom<Signature>(type($lhs), type($rhs), type($result))";
}

def Dtf_NegOp : Dtf_UnaryOp<"neg", "-x", Arithmetic, Dtf_Gradient<"-dy">, Dtf_NumberTensor>;
def Dtf_AbsOp : Dtf_UnaryOp<"abs", "|x|", Arithmetic, Dtf_Gradient<"dy * apply<SignOp>(x)">, Dtf_NumberTensor>;
def Dtf_SignOp : Dtf_UnaryOp<"sign", "-1, 0 or 1; NaN for NaN", Arithmetic, Dtf_ZeroGradient, Dtf_NumberTensor>;
def Dtf_NotOp : Dtf_UnaryOp<"not", "Flips every bit", Arithmetic, Dtf_ZeroGradient, Dtf_BitsTensor>;
def Dtf_FloorOp : Dtf_UnaryOp<"floor", "Rounds down", Arithmetic, Dtf_ZeroGradient>;
def Dtf_CeilOp : Dtf_UnaryOp<"ceil", "Rounds up", Arithmetic, Dtf_ZeroGradient>;
def Dtf_RoundOp : Dtf_UnaryOp<"round", "Rounds to the nearest integer, and ties to the even one",
    Arithmetic, Dtf_ZeroGradient>;
def Dtf_SqrtOp : Dtf_UnaryOp<"sqrt", "The square root",
    Division, Dtf_Gradient<"zeroUnless(dy.compare(Comparison::NotEqual, 0), dy * 0.5 / y)">>;
def Dtf_ExpOp : Dtf_UnaryOp<"exp", "e to the power x", Polynomial, Dtf_Gradient<"dy * y">>;
def Dtf_Expm1Op : Dtf_UnaryOp<"expm1", "exp(x) - 1, accurate near 0", PolynomialInF32, Dtf_Gradient<"dy * (y + 1)">>;
def Dtf_LogOp : Dtf_UnaryOp<"log", "The natural logarithm", Polynomial, Dtf_Gradient<"dy / x">>;
def Dtf_Log1pOp : Dtf_UnaryOp<"log1p", "log(1 + x), accurate near 0", PolynomialInF32, Dtf_Gradient<"dy / (x + 1)">>;
def Dtf_SinOp : Dtf_UnaryOp<"sin", "The sine of radians", PolynomialInF32, Dtf_Gradient<"dy * apply<CosOp>(x)">>;
def Dtf_CosOp : Dtf_UnaryOp<"cos", "The cosine of radians", PolynomialInF32, Dtf_Gradient<"-dy * apply<SinOp>(x)">>;
def Dtf_TanOp : Dtf_UnaryOp<"tan", "The tangent of radians", LibraryCall, Dtf_Gradient<"dy * (1 + y * y)">>;
def Dtf_AsinOp : Dtf_UnaryOp<"asin", "The inverse sine", LibraryCall, Dtf_Gradient<"dy / apply<SqrtOp>(1 - x * x)">>;
def Dtf_AcosOp : Dtf_UnaryOp<"acos", "The inverse cosine", LibraryCall, Dtf_Gradient<"-dy / apply<SqrtOp>(1 - x * x)">>;
def Dtf_AtanOp : Dtf_UnaryOp<"atan", "The inverse tangent", LibraryCall, Dtf_Gradient<"dy / (1 + x * x)">>;
def Dtf_SinhOp : Dtf_UnaryOp<"sinh", "The hyperbolic sine", LibraryCall, Dtf_Gradient<"dy * apply<CoshOp>(x)">>;
def Dtf_CoshOp : Dtf_UnaryOp<"cosh", "The hyperbolic cosine", LibraryCall, Dtf_Gradient<"dy * apply<SinhOp>(x)">>;
def Dtf_TanhOp : Dtf_UnaryOp<"tanh", "The hyperbolic tangent", Polynomial, Dtf_Gradient<"dy * (1 - y * y)">>;
def Dtf_SigmoidOp : Dtf_UnaryOp<"sigmoid", "1 / (1 + exp(-x))", Polynomial, Dtf_Gradient<"dy * y * (1 - y)">>;
def Dtf_ErfOp : Dtf_UnaryOp<"erf", "The error function", Polynomial, Dtf_ErfGradient<"dy">>;
def Dtf_ErfcOp : Dtf_UnaryOp<"erfc", "1 - erf(x), accurate for large x", PolynomialInF32, Dtf_ErfGradient<"-dy">>;

def Dtf_AddOp : Dtf_BinaryOp<"add", "x + y; integers wrap around", Arithmetic, [Dtf_Gradients<"dy", "dy">]>;
def Dtf_SubOp : Dtf_BinaryOp<"sub", "x - y; integers wrap around", Arithmetic, [Dtf_Gradients<"dy", "-dy">]>;
def Dtf_MulOp : Dtf_BinaryOp<"mul", "x * y; integers wrap around", Arithmetic, [Dtf_Gradients<"dy * b", "dy * a">]>;
def Dtf_DivOp : Dtf_BinaryOp<"div", "x / y; integers round toward zero, and a divisor of 0 fails the step",
    Division, [Dtf_Gradients<"dy / b", "-dy * y / b">, Dtf_ChecksDivisor]>;
def Dtf_RemOp : Dtf_BinaryOp<"rem", "What `dtf.div` leaves, with the sign of x",
    LibraryCall, [Dtf_RemainderGradients, Dtf_ChecksDivisor]>;
def Dtf_FloorDivOp : Dtf_BinaryOp<"floor_div", "x / y, rounded down",
    Division, [Dtf_ZeroGradient, Dtf_ChecksDivisor, Dtf_Decomposes]>;
def Dtf_FloorModOp : Dtf_BinaryOp<"floor_mod", "What `dtf.floor_div` leaves, with the sign of y",
    LibraryCall, [Dtf_RemainderGradients, Dtf_ChecksDivisor]>;
def Dtf_PowOp : Dtf_BinaryOp<"pow", "x to the power y; a negative integer exponent fails the step",
    PolynomialInF32, [Dtf_OwnGradient, DeclareOpInterfaceMethods<Dtf_CheckedOpInterface>, Dtf_Decomposes]>;
def Dtf_MaximumOp : Dtf_BinaryOp<"maximum", "The larger; NaN if either is",
    Arithmetic, [Dtf_ChoiceGradients<"GreaterEqual">]>;
def Dtf_MinimumOp : Dtf_BinaryOp<"minimum", "The smaller; NaN if either is",
    Arithmetic, [Dtf_ChoiceGradients<"LessEqual">]>;
def Dtf_Atan2Op : Dtf_BinaryOp<"atan2", "The angle of the point (rhs, lhs)",
    LibraryCall, [Dtf_Gradients<"dy * b / (a * a + b * b)", "dy * -a / (a * a + b * b)">], Dtf_FloatTensor>;
def Dtf_AndOp : Dtf_BinaryOp<"and", "The bits that both have", Arithmetic, [Dtf_ZeroGradient], Dtf_BitsTensor>;
def Dtf_OrOp : Dtf_BinaryOp<"or", "The bits that either has", Arithmetic, [Dtf_ZeroGradient], Dtf_BitsTensor>;
def Dtf_XorOp : Dtf_BinaryOp<"xor", "The bits that only one has", Arithmetic, [Dtf_ZeroGradient], Dtf_BitsTensor>;
def Dtf_ShiftLeftOp : Dtf_BinaryOp<"shift_left", "x << y, with y clamped to the width",
    Arithmetic, [Dtf_ZeroGradient], Dtf_IntegerTensor>;
def Dtf_ShiftRightOp : Dtf_BinaryOp<"shift_right", "x >> y, with y clamped to the width",
    Arithmetic, [Dtf_ZeroGradient], Dtf_IntegerTensor>;

def Dtf_CompareOp : Dtf_ElementwiseOp<"compare", "Compares; with a NaN, only `ne` holds",
    "::mlir::IntegerType::get(context, 1)", Arithmetic, [AllElementTypesMatch<["lhs", "rhs"]>, Dtf_ZeroGradient]> {
  let arguments = (ins Dtf_Comparison:$comparison, Dtf_PlainTensor:$lhs, Dtf_PlainTensor:$rhs);
  let results = (outs Dtf_BoolTensor:$result);
  let assemblyFormat =
      "$comparison $lhs `,` $rhs" # Placement # "`:` functional-type(operands, results)";
}

def Dtf_SelectOp : Dtf_ElementwiseOp<"select", "Takes each element from one of two tensors",
    LastOperandElement, Arithmetic, [AllElementTypesMatch<["if_true", "if_false"]>, Dtf_OwnGradient]> {
  let arguments = (ins Dtf_BoolTensor:$condition, Dtf_PlainTensor:$if_true,
                       Dtf_PlainTensor:$if_false);
  let results = (outs Dtf_PlainTensor:$result);
  let assemblyFormat = "operands" # Placement # "`:` functional-type(operands, results)";
}

def Dtf_CastOp : Dtf_Op<"cast",
    [Pure, Dtf_Elementwise<Arithmetic>, AllShapesMatch<["input", "result"]>, Dtf_Gradient<"dy.to(x.element())">]> {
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

def Dtf_BitcastOp : Dtf_Op<"bitcast",
    [Pure, Dtf_Elementwise<Arithmetic>, AllShapesMatch<["input", "result"]>, Dtf_NoGradient,
     AllMatchSameOperatorTrait<["input", "result"], "::mlir::getElementTypeOrSelf($_self).getIntOrFloatBitWidth()",
                               "element width">]> {
  let summary = "The same bits, as elements of another type";
  let arguments = (ins Dtf_NumberTensor:$input);
  let results = (outs Dtf_NumberTensor:$result);
  let assemblyFormat = "$input" # InputToResult;
}
