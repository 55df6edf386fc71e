// The passes that leave a step less to do.

include "dtf/Dialect/PassOrder.td"

def OptimizePass : OrderedPass<"dtf-optimize", "::mlir::func::FuncOp",
                               ["Flattened", "Differentiated", "Ordered"]> {
  let summary = "Recognizes attention, removes transposes and reshapes, and folds scales into weights";
  let description = [{
    Requires: the function is differentiated, and its effects are ordered. One that is placed is left
    alone.
    Ensures: a softmax between two products is a `dtf.attention`, if nothing else needs the scores.
    It is `causal` if its only mask is seen to be that.
    Transposes and reshapes are merged, or moved through elementwise ops to where they
    cancel, or have become flags of products. Zeros that are joined to an image become its convolution's
    padding. Scales and shifts by known vectors after an f32 or f64
    product are one scale and one bias, and the scale multiplies constant weights in place of the
    result. Only ops that ask for the same device and group are combined, and a `dtf.node` stays for
    each op that goes. The results are the same up to rounding.
    Example: test/Transforms/Optimize/transposes.mlir
  }];
  let options = [ListOption<"kept", "keep", "std::string", "Names of ops to leave as they are">];
  let dependentDialects = ["::dtf::DtfDialect"];
}

def HoistConstantWorkPass : OrderedPass<"dtf-hoist-constant-work", "::mlir::func::FuncOp",
                                        ["OnOneDevice"]> {
  let summary = "Moves work on constants out of the steps";
  let description = [{
    Requires: checks are inserted, and the function is not yet fused. One that is no partition is
    left alone.
    Ensures: what a step's work needs, and constants alone decide, is the result of a `dtf.once`.
    That holds unless the results would take much more memory than the constants that they replace.
    Example: test/Transforms/Optimize/hoist.mlir
  }];
  let dependentDialects = ["::dtf::DtfDialect"];
  let statistics = [Statistic<"numRegions", "regions", "Regions created">];
}
