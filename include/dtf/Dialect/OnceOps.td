// Work that a task does for a loaded program only once.

def Dtf_OnceOp : Dtf_RegionBranchOp<"once", [],
    [IsolatedFromAbove, NoRegionArguments, SingleBlockImplicitTerminator<"YieldOp">, Dtf_Undivided,
     Dtf_ZeroGradient]> {
  let summary = "Runs its region in the first step, and gives the same results in all later ones";
  let description = [{
    The region has no effects and uses nothing from outside, so it is work on constants. If the step
    fails meanwhile, the next one runs it again. Afterwards the task lets go of the constants that
    only the region uses. It stands only in a partition. Created by `dtf-hoist-constant-work`.
  }];
  let results = (outs Variadic<Dtf_PlainTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = Placement # "`:` custom<TypeList>(type($results)) $region";
}

def : Dtf_Instruction<Dtf_OnceOp,
                      (ins Dtf_Derived<DenseI64ArrayAttr, "packingsOf(op)">:$packed_for)>;
