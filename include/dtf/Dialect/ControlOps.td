// Structured control flow. Regions use values from outside freely, and their ops may be anywhere:
// `dtf-insert-send-recv` gives each of their devices its own copy of the branch or loop.

include "mlir/Interfaces/ControlFlowInterfaces.td"

def Dtf_YieldOp : Dtf_Op<"yield",
    [Pure, Terminator, ReturnLike,
     ParentOneOf<["IfOp", "WhileOp", "ScopeOp", "UpdateOp", "FusionOp", "OnceOp", "DataPipelineOp",
                  "DataGenerateOp", "DataMapOp", "DataFilterOp", "DataInterleaveOp", "DataScanOp", "DataGroupOp"]>,
     Dtf_Opaque<Dtf_WorkPerElement<0>, Dtf_MayAlias, Dtf_GpuCarrier>]> {
  let summary = "Ends a region with these values";
  let description = "A value's type may be more exact than the one that it flows into.";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, ::mlir::ValueRange()); }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

// MLIR's own analyses follow values through these ops. They check their types before the interface
// does, since they can say which value is at fault.
class Dtf_RegionBranchOp<string mnemonic, list<string> methods, list<Trait> traits>
    : Dtf_Op<mnemonic, !listconcat([RecursiveMemoryEffects, Dtf_OpaqueSizes, Dtf_WorkPerElement<1>, Dtf_MayAlias,
                                    Dtf_GpuCarrier,
                                    DeclareOpInterfaceMethods<RegionBranchOpInterface,
                                                              !listconcat(["areTypesCompatible"], methods)>],
                                   traits)> {
  let extraClassDefinition = [{
    bool $cppClass::areTypesCompatible(::mlir::Type left, ::mlir::Type right) {
      return ::dtf::mayBeEqual(left, right);
    }
  }];
  let hasVerifier = 1;
}

def Dtf_IfOp : Dtf_RegionBranchOp<"if", ["getEntrySuccessorRegions"],
    [NoRegionArguments, SingleBlockImplicitTerminator<"YieldOp">, Dtf_Undivided, Dtf_OwnGradient]> {
  let summary = "Runs one of two regions";
  let description = "Nothing in the other region runs. A device request applies to the ops inside.";
  let arguments = (ins Dtf_Predicate:$predicate);
  let results = (outs Variadic<Dtf_TensorOrToken>:$results);
  let regions = (region SizedRegion<1>:$then_region, SizedRegion<1>:$else_region);
  let assemblyFormat = "$predicate" # Placement
                       # "`:` custom<TypeList>(type($results)) $then_region `else` $else_region";
  let hasCanonicalizeMethod = 1;
}

def Dtf_ConditionOp : Dtf_Op<"condition",
    [Pure, Terminator, HasParent<"WhileOp">, DeclareOpInterfaceMethods<RegionBranchTerminatorOpInterface>,
     Dtf_Opaque<Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_GpuCarrier>]> {
  let summary = "Hands values to the loop's body if the predicate holds, and to its results if not";
  let arguments = (ins Dtf_Predicate:$predicate, Variadic<Dtf_TensorOrToken>:$values);
  let assemblyFormat = "`(` $predicate `)` attr-dict ($values^ `:` type($values))?";
}

def Dtf_WhileOp : Dtf_RegionBranchOp<"while", ["getEntrySuccessorOperands"], [SingleBlock, Dtf_MixesRows, Dtf_OwnGradient]> {
  let summary = "Runs a condition and a body in turn, as `scf.while` does";
  let description = [{
    The condition's arguments are the initial values, and then what the body yields. Their shapes may
    change wherever their types leave a dimension open. On each device, one turn ends before the next
    begins. A device request applies to the ops inside.
  }];
  let arguments = (ins Variadic<Dtf_TensorOrToken>:$initial);
  let results = (outs Variadic<Dtf_TensorOrToken>:$results);
  let regions = (region SizedRegion<1>:$condition_region, SizedRegion<1>:$body_region);
  let assemblyFormat = "`(` $initial `)`" # Placement
      # "`:` functional-type($initial, $results) $condition_region `do` $body_region";
  let extraClassDeclaration = [{
    ConditionOp getCondition();
    YieldOp getYield();
  }];
}

def Dtf_UndefinedOp : Dtf_Op<"undefined", [Pure, Dtf_Bookkeeping<Dtf_GpuCarrier>]> {
  let summary = "Stands for a tensor that only the other branch computes";
  let description = "It may be yielded and sent. Computing with it fails the step.";
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = Placement # "`:` type($result)";
}

def Dtf_ScopeOp : Dtf_Op<"scope",
    [RecursiveMemoryEffects, NoRegionArguments, SingleBlockImplicitTerminator<"YieldOp">, Dtf_OpaqueSizes,
     Dtf_Undivided, Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_OwnGradient, Dtf_CpuOnly]> {
  let summary = "Gives its device request and its group to the ops inside";
  let description = "Scopes nest, and the inner request wins part by part. `dtf-flatten-scopes` removes them.";
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = Placement # "`:` custom<TypeList>(type($results)) $region";
  let hasRegionVerifier = 1;
}

// Instructions.

foreach op = [Dtf_IfOp, Dtf_WhileOp, Dtf_UndefinedOp] in
  def : Dtf_Instruction<op>;
