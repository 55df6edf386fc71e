// The dialect, and what its op families share.

#ifndef DTF_DIALECT_BASE_TD
#define DTF_DIALECT_BASE_TD

include "dtf/Dialect/Traits.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Dtf_Dialect : Dialect {
  let name = "dtf";
  let cppNamespace = "::dtf";
  let summary = "Tensor dataflow across the devices of a cluster";
  let description = [{
    Data edges and token edges alone order ops; all else may run in parallel. A step ends when every
    op in it has.

    Any op may ask for a device, `on "/job:ps/cpu:0"`, and join a colocation group, `with "name"`.
    Ranks are static, and dimensions may be open. An op's declared result may be more exact than its
    operands imply; that is checked when it runs. Signless integers are signed.
  }];
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

class Dtf_Type<string name, string typeMnemonic> : TypeDef<Dtf_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def Dtf_StringType : Dtf_Type<"String", "string"> {
  let summary = "string";
  let description = "An element that holds any number of bytes.";
}

def Dtf_BoxType : Dtf_Type<"Box", "box"> {
  let summary = "box";
  let description = "An element that is itself a tensor. A vector of them is a list. Without a type, it may hold any.";
  let parameters = (ins OptionalParameter<"::mlir::RankedTensorType">:$held);
  let assemblyFormat = "(`<` $held^ `>`)?";
}

def Dtf_TokenType : Dtf_Type<"Token", "token"> {
  let summary = "token";
  let description = "Says that an op has happened. It carries no data.";
}

def Dtf_VariableType : Dtf_Type<"Variable", "variable"> {
  let summary = "variable";
  let description = "A handle to a tensor that a task keeps between steps. It never leaves its device.";
  let parameters = (ins "::mlir::RankedTensorType":$held);
  let assemblyFormat = "`<` $held `>`";
}

def Dtf_QueueType : Dtf_Type<"Queue", "queue"> {
  let summary = "queue";
  let description = "A handle to a queue, each of whose items has one tensor of each of these types.";
  let parameters = (ins ArrayRefParameter<"::mlir::RankedTensorType">:$components);
  let assemblyFormat = "`<` $components `>`";
}

def Dtf_ReaderType : Dtf_Type<"Reader", "reader"> {
  let summary = "reader";
  let description = "A handle to a place in a file of records.";
}

def Dtf_AreaType : Dtf_Type<"Area", "area"> {
  let summary = "staging area";
  let description = "A handle to a staging area, whose items are tensors of any types.";
}

def Dtf_TableType : Dtf_Type<"Table", "table"> {
  let summary = "table";
  let description = "A handle to a hash table from strings or integers to tensors of one shape.";
  let parameters = (ins "::mlir::Type":$key, "::mlir::RankedTensorType":$value);
  let assemblyFormat = "`<` $key `,` $value `>`";
  let genVerifyDecl = 1;
}

def Dtf_AccumulatorType : Dtf_Type<"Accumulator", "accumulator"> {
  let summary = "accumulator";
  let description = "A handle to a sum of gradients, and the step that they belong to.";
  let parameters = (ins "::mlir::RankedTensorType":$held);
  let assemblyFormat = "`<` $held `>`";
}

def Dtf_MeetingType : Dtf_Type<"Meeting", "meeting"> {
  let summary = "meeting";
  let description = "A handle to what replicas have brought to the present round.";
}

def Dtf_DatasetType : Dtf_Type<"Dataset", "dataset"> {
  let summary = "dataset";
  let description = "A handle to a recipe for a sequence of elements, each with one tensor of each of these types.";
  let parameters = (ins ArrayRefParameter<"::mlir::RankedTensorType">:$components);
  let assemblyFormat = "`<` $components `>`";
}

def Dtf_IteratorType : Dtf_Type<"Iterator", "iterator"> {
  let summary = "iterator";
  let description = "A handle to a position in a dataset whose elements have these types.";
  let parameters = (ins ArrayRefParameter<"::mlir::RankedTensorType">:$components);
  let assemblyFormat = "`<` $components `>`";
}

// dtf/Support/ElementTypes.def lists them.
def Dtf_Float : Type<CPred<"::dtf::isFloat(::dtf::toElementType($_self))">, "float">;
def Dtf_Integer : Type<CPred<"::dtf::isInteger(::dtf::toElementType($_self))">, "integer">;
def Dtf_Bool : AnyTypeOf<[I1], "bool">;

def Dtf_Tensor : RankedTensorOf<[Dtf_Float, Dtf_Integer, Dtf_Bool, Dtf_StringType, Dtf_BoxType]>;
def Dtf_List : 1DTensorOf<[Dtf_BoxType]>;
def Dtf_Vector : 1DTensorOf<[Dtf_Float, Dtf_Integer, Dtf_Bool, Dtf_StringType]>;
def Dtf_PlainTensor : RankedTensorOf<[Dtf_Float, Dtf_Integer, Dtf_Bool]>;
def Dtf_NumberTensor : RankedTensorOf<[Dtf_Float, Dtf_Integer]>;
def Dtf_Images : 4DTensorOf<[Dtf_Float, Dtf_Integer]>;
def Dtf_FloatTensor : RankedTensorOf<[Dtf_Float]>;
def Dtf_IntegerTensor : RankedTensorOf<[Dtf_Integer]>;
def Dtf_BitsTensor : RankedTensorOf<[Dtf_Integer, Dtf_Bool]>;
def Dtf_BoolTensor : RankedTensorOf<[Dtf_Bool]>;
def Dtf_TensorOrToken : AnyTypeOf<[Dtf_Tensor, Dtf_TokenType], "tensor or token">;

class Dtf_ScalarOf<Type element, string name, string builder>
    : Type<0DTensorOf<[element]>.predicate, name, "::mlir::RankedTensorType">,
      BuildableType<"::mlir::RankedTensorType::get({}, $_builder." # builder # ")">;
def Dtf_Size : Dtf_ScalarOf<I64, "tensor<i64>", "getI64Type()">;
def Dtf_Predicate : Dtf_ScalarOf<I1, "tensor<i1>", "getI1Type()">;

def Dtf_Text : Dtf_ScalarOf<Dtf_StringType, "tensor<!dtf.string>", "getType<::dtf::StringType>()">;
def Dtf_StepVariable : Type<CPred<"::dtf::isStepVariable($_self)">, "variable of one i64", "::dtf::VariableType">,
      BuildableType<[{::dtf::VariableType::get($_builder.getContext(),
                                               ::mlir::RankedTensorType::get({}, $_builder.getI64Type()))}]>;

class Dtf_Op<string mnemonic, list<Trait> traits = []> : Op<Dtf_Dialect, mnemonic, traits> {
  // Pieces of assembly formats.
  string Placement = " `` custom<Placement>(attr-dict) ";
  string After = " (`after` `(` $after^ `)`)? ";
  string Sizes = " (`sizes` `(` $sizes^ `)`)? ";
  string InputToResult = Placement # "`:` custom<Signature>(type($input), type($result))";
}

// A pure op whose result's type follows from its operands and attributes.
class Dtf_InferredOp<string mnemonic, list<Trait> traits = []>
    : Dtf_Op<mnemonic, !listconcat([Pure, InferTypeOpAdaptorWithIsCompatible], traits)> {
  code moreDefinitions = "";
  let extraClassDefinition = [{
    bool $cppClass::isCompatibleReturnTypes(::mlir::TypeRange left, ::mlir::TypeRange right) {
      return ::dtf::mayBeEqual(left.front(), right.front());
    }
  }] # moreDefinitions;
}

#endif
