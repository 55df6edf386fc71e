// Factorizations of square matrices, and solves. The dimensions before the last two are a batch.
// Inverses, determinants and general solves are formulas of these.

def Dtf_Matrices : Type<And<[RankedTensorOf<[F32, F64]>.predicate,
                             CPred<"::llvm::cast<::mlir::ShapedType>($_self).getRank() >= 2">]>,
                        "matrices of f32 or f64", "::mlir::RankedTensorType">;

class Dtf_MatrixOp<string mnemonic, string opSummary, list<Trait> traits>
    : Dtf_Op<mnemonic, !listconcat([Pure, Dtf_MixesRows, Dtf_SerialWork, Dtf_MayAlias, Dtf_NoGradient, Dtf_CpuOnly],
                                   traits)> {
  let summary = opSummary;
}

def Dtf_CholeskyOp : Dtf_MatrixOp<"cholesky", "The lower triangle L for which the input is L times its transpose",
    [AllTypesMatch<["input", "result"]>, Dtf_SizesOfInput]> {
  let description = "It reads only the input's lower triangle. If a matrix is not positive definite, its L is NaN.";
  let arguments = (ins Dtf_Matrices:$input);
  let results = (outs Dtf_Matrices:$result);
  let assemblyFormat = "$input" # Placement # "`:` type($input)";
}

def Dtf_LuOp : Dtf_MatrixOp<"lu", "Gaussian elimination with partial pivoting",
    [AllTypesMatch<["input", "factors"]>, Dtf_SizesOfInput,
     TypesMatchWith<"there is a number for each row", "input", "order",
                    "::dtf::LuOp::orderFor(::llvm::cast<::mlir::RankedTensorType>($_self))">]> {
  let description = [{
    The input's rows, gathered in `order`, are L times U. `factors` has U on and above its diagonal, and
    below that L, whose own diagonal is 1. A singular matrix leaves a 0 on the diagonal of U.
  }];
  let arguments = (ins Dtf_Matrices:$input);
  let results = (outs Dtf_Matrices:$factors, RankedTensorOf<[I64]>:$order);
  let assemblyFormat = "$input" # Placement # "`:` type($input)";
  let extraClassDeclaration = [{
    static ::mlir::RankedTensorType orderFor(::mlir::RankedTensorType input) {
      return ::mlir::RankedTensorType::get(input.getShape().drop_back(input.getRank() > 0),
                                           ::mlir::IntegerType::get(input.getContext(), 64));
    }
  }];
}

def Dtf_TriangularSolveOp : Dtf_MatrixOp<"triangular_solve", "The X for which a triangle times X is the input",
    [AllTypesMatch<["input", "result"]>, AllElementTypesMatch<["input", "matrix"]>,
     AllRanksMatch<["input", "matrix"]>, Dtf_SizesOfInput]> {
  let description = [{
    It reads only the lower triangle of `matrix`, or the `upper`, and with `unit` takes the diagonal to
    be 1. Both operands have the same batch.
  }];
  let arguments = (ins Dtf_Matrices:$input, Dtf_Matrices:$matrix, UnitAttr:$upper, UnitAttr:$unit);
  let results = (outs Dtf_Matrices:$result);
  let assemblyFormat = "$input `by` $matrix (`upper` $upper^)? (`unit` $unit^)?" # Placement
                       # "`:` type($input) `,` type($matrix)";
}

// Instructions.

foreach op = [Dtf_CholeskyOp, Dtf_LuOp, Dtf_TriangularSolveOp] in
  def : Dtf_Instruction<op>;
