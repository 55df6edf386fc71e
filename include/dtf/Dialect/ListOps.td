// Lists, which are vectors of boxes, and arrays, which are lists that change. An item may be unset.
// `dtf.dim`, `slice`, `gather`, `scatter` and `concat` work on lists too; adding to an unset item sets it.

def Dtf_OpenList : Type<And<[Dtf_List.predicate, Neg<HasStaticShapePred>]>, "list of open length",
                        "::mlir::RankedTensorType">;
def Dtf_ShapeVector : 1DTensorOf<[I64]>;

// It looks at no item.
def Dtf_CarriesItems : Dtf_Opaque<Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_GpuCarrier>;

def Dtf_ListOp : Dtf_Op<"list", [Pure, Dtf_CarriesItems]> {
  let summary = "A list of unset items, or an empty one";
  let arguments = (ins Optional<Dtf_Size>:$length);
  let results = (outs Dtf_OpenList:$result);
  let assemblyFormat = "(`length` $length^)?" # Placement # "`:` type($result)";
}

def Dtf_AppendOp : Dtf_Op<"append", [Pure, AllTypesMatch<["list", "result"]>, Dtf_CarriesItems]> {
  let summary = "A list with one more item, which may be undefined";
  let description = "It takes constant time on average, if the old list is not used again.";
  let arguments = (ins Dtf_OpenList:$list, Dtf_Tensor:$item);
  let results = (outs Dtf_OpenList:$result);
  let assemblyFormat = "$list `,` $item" # Placement # "`:` type($list) `,` type($item)";
  let hasVerifier = 1;
}

class Dtf_ListFormat {
  string Zeros = " (`zeros` `(` $zeros^ `:` type($zeros) `)`)? ";
  string ZerosText = [{
    With `zeros`, an unset item counts as zeros of that shape. Where the shape has a -1, or is too
    short, the result's type or another item decides. A shape that is too long leaves it to the other
    items alone.
  }];
}

def Dtf_ItemOp : Dtf_Op<"item", [Pure, Dtf_Opaque<Dtf_CopiesOnlyResult, Dtf_MayAlias, Dtf_GpuCarrier>]>, Dtf_ListFormat {
  let summary = "One item of a list, which is undefined if it is unset";
  let description = ZerosText;
  let arguments = (ins Dtf_List:$list, Dtf_Size:$index, Optional<Dtf_ShapeVector>:$zeros);
  let results = (outs Dtf_Tensor:$result);
  let assemblyFormat = "$list `[` $index `]`" # Zeros # Placement
      # "`:` custom<ListAndItem>(type($list), type($result))";
  let hasVerifier = 1;
}

// Items of other types are mostly sizes and indices, which a GPU's host needs.
class Dtf_GpuMovesFloats<code tensor>
    : Dtf_GpuRole<"::llvm::isa<::mlir::FloatType>(" # tensor # ".getType().getElementType()) ? Kernel : Host", "index > 0">;

def Dtf_StackOp : Dtf_Op<"stack",
    [Pure, Dtf_Opaque<Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_GpuMovesFloats<"getResult()">>]>, Dtf_ListFormat {
  let summary = "A list's items, which have one shape, along a new first axis";
  let description = ZerosText;
  let arguments = (ins Dtf_List:$input, Optional<Dtf_ShapeVector>:$zeros);
  let results = (outs Non0RankedTensorOf<[Dtf_Float, Dtf_Integer, Dtf_Bool, Dtf_StringType]>:$result);
  let assemblyFormat = "$input" # Zeros # InputToResult;
  let hasVerifier = 1;
}

def Dtf_UnstackOp : Dtf_Op<"unstack",
    [Pure, Dtf_OpaqueSizes, Dtf_MixesRows, Dtf_WorkPerElement<1>, Dtf_MayAlias, Dtf_NoGradient,
     Dtf_GpuMovesFloats<"getInput()">]> {
  let summary = "A list of a tensor's rows";
  let arguments = (ins Non0RankedTensorOf<[Dtf_Float, Dtf_Integer, Dtf_Bool, Dtf_StringType]>:$input);
  let results = (outs Dtf_OpenList:$result);
  let assemblyFormat = "$input" # InputToResult;
  let hasVerifier = 1;
}

def Dtf_ZeroItemsOp : Dtf_Op<"zero_items", [Pure, AllTypesMatch<["input", "result"]>, Dtf_CarriesItems]> {
  let summary = "A list with zeros in place of each item that is set";
  let arguments = (ins Dtf_List:$input);
  let results = (outs Dtf_List:$result);
  let assemblyFormat = "$input" # Placement # "`:` type($input)";
}

def Dtf_Array : Type<0DTensorOf<[Dtf_BoxType]>.predicate, "array", "::mlir::RankedTensorType">,
    BuildableType<"::mlir::RankedTensorType::get({}, ::dtf::BoxType::get($_builder.getContext(), {}))">;

class Dtf_ArrayAccessOp<string mnemonic, string opSummary>
    : Dtf_EffectOp<mnemonic, [MemRead, MemWrite], [Dtf_ArrayAccess, Dtf_CarriesItems]> {
  let summary = opSummary;
}

def Dtf_ArrayOp : Dtf_ArrayAccessOp<"array", "A new array, which starts with a list's items"> {
  let description = [{
    It lives as long as its handle, a `tensor<!dtf.box>` that may be carried and stored, but that cannot
    leave its task. One that `grows` makes room for any index that is written.
  }];
  let arguments = (ins Dtf_List:$items, Variadic<Dtf_TokenType>:$after, UnitAttr:$grows);
  let results = (outs Dtf_Array:$array, Dtf_TokenType:$done);
  let assemblyFormat = "$items (`grows` $grows^)?" # After # Placement # "`:` type($items)";
}

def Dtf_ShadowOp : Dtf_ArrayAccessOp<"shadow", "The array that collects another's gradients under a name"> {
  let description = "The first op to name it fills it with zeros like the other's items. Writes add to it.";
  let arguments = (ins Dtf_Array:$array, StrAttr:$key, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Array:$shadow, Dtf_TokenType:$done);
  let assemblyFormat = "$array `,` $key" # After # Placement;
}

def Dtf_LoadOp : Dtf_ArrayAccessOp<"load", "An array's items as they are now"> {
  let arguments = (ins Dtf_Array:$array, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_OpenList:$items, Dtf_TokenType:$done);
  let assemblyFormat = "$array" # After # Placement # "`:` type($items)";
}

def Dtf_StoreOp : Dtf_ArrayAccessOp<"store", "Sets items of an array, each of which can be set once"> {
  let arguments = (ins Dtf_Array:$array, 1DTensorOf<[Dtf_Integer]>:$indices, Dtf_List:$items,
                       Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$array `[` $indices `]` `,` $items" # After # Placement
      # "`:` type($indices) `,` type($items)";
}

def Dtf_PushOp : Dtf_ArrayAccessOp<"push", "Adds an item to the end of an array"> {
  let arguments = (ins Dtf_Array:$array, Dtf_Tensor:$item, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_TokenType:$done);
  let assemblyFormat = "$array `,` $item" # After # Placement # "`:` type($item)";
}

def Dtf_PopOp : Dtf_ArrayAccessOp<"pop", "Takes the last item out of an array"> {
  let arguments = (ins Dtf_Array:$array, Variadic<Dtf_TokenType>:$after);
  let results = (outs Dtf_Tensor:$item, Dtf_TokenType:$done);
  let assemblyFormat = "$array" # After # Placement # "`:` type($item)";
}

// Instructions.

foreach op = [Dtf_ListOp, Dtf_AppendOp, Dtf_ItemOp, Dtf_StackOp, Dtf_UnstackOp, Dtf_ZeroItemsOp] in
  def : Dtf_Instruction<op>;
foreach op = [Dtf_ArrayOp, Dtf_ShadowOp, Dtf_LoadOp, Dtf_StoreOp, Dtf_PushOp, Dtf_PopOp] in
  def : Dtf_Instruction<op, effect = "None">;
foreach op = [Dtf_StackOp, Dtf_UnstackOp] in
  def : Dtf_GpuInstruction<op, (ins Dtf_CopySettings)>;
