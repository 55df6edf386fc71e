#ifndef DTF_DIALECT_ATTRIBUTES_TD
#define DTF_DIALECT_ATTRIBUTES_TD

include "dtf/Dialect/Base.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"

class Dtf_Attr<string name, string attrMnemonic, list<Trait> traits = []>
    : AttrDef<Dtf_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
}

def Dtf_DeviceAttr : Dtf_Attr<"Device", "device"> {
  let summary = "A device, or a request for one with parts left open";
  let description = "`/job:J/replica:R/task:T/device:TYPE:N`, kept in that canonical form.";
  let parameters = (ins StringRefParameter<>:$text);
  let builders = [AttrBuilder<(ins "const ::dtf::DeviceName &":$name), [{
    return Base::get($_ctxt, name.str());
  }]>];
  let skipDefaultBuilders = 1;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = "::dtf::DeviceName getName() const;";
}

def Dtf_TaskAttr : Dtf_Attr<"Task", "task"> {
  let summary = "A task, as `job:index`, and its devices";
  let parameters = (ins StringRefParameter<>:$id, DefaultValuedParameter<"int", "1">:$cpus,
                        DefaultValuedParameter<"int", "0">:$gpus,
                        DefaultValuedParameter<"int", "0">:$default_gpu);
  let assemblyFormat = "`<` $id (`,` struct($cpus, $gpus, $default_gpu)^)? `>`";
  let genVerifyDecl = 1;
}

def Dtf_ClusterAttr : Dtf_Attr<"Cluster", "cluster"> {
  let summary = "The tasks that a module is placed on";
  let description = "It has no addresses: those are bound when the program runs.";
  let parameters = (ins ArrayRefParameter<"TaskAttr">:$tasks);
  let assemblyFormat = "`<` $tasks `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static ClusterAttr of(::mlir::MLIRContext *context, const ::dtf::Cluster &cluster);
    ::dtf::Cluster getCluster() const;
  }];
}

def Dtf_RuleAttr : Dtf_Attr<"Rule", "rule"> {
  let summary = "Gives a device to the ops whose kind and name match";
  let description = [{
    `kind` and `name` are globs. A module's `dtf.rules` are tried in order, and the first that
    matches fills what the op's own request leaves open.
  }];
  let parameters = (ins "DeviceAttr":$device, OptionalParameter<"::mlir::StringAttr">:$kind,
                        OptionalParameter<"::mlir::StringAttr">:$name);
  let assemblyFormat = [{
    `<` (`kind` $kind^ ` `)? (`name` $name^ ` `)? `on` custom<Device>($device) `>`
  }];
  let genVerifyDecl = 1;
}

def Dtf_WindowAttr : Dtf_Attr<"Window", "window"> {
  let summary = "How the window of a convolution or a pool moves";
  let parameters = (ins "::dtf::Window":$value);
  let returnType = "::dtf::Window";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::dtf::WindowAttr::get($_builder.getContext(), $0)";
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Dtf_ParameterAttr : Dtf_Attr<"Parameter", "parameter", [ElementsAttrInterface]> {
  let summary = "The elements of a constant that stay in a file";
  let description = [{
    The file has `size` bytes at `offset`, whose XXH3-128 is `hash`. They are numbers in row-major
    order, little-endian. A slice takes only some of them: `runs` runs of equal length, of which the
    first begins `start` bytes in, and each next one `stride` bytes further.
  }];
  let parameters = (ins AttributeSelfTypeParameter<"", "::mlir::ShapedType">:$type,
                        "::mlir::StringAttr":$file, "uint64_t":$offset, "uint64_t":$size,
                        StringRefParameter<>:$hash, DefaultValuedParameter<"uint64_t", "0">:$start,
                        DefaultValuedParameter<"uint64_t", "1">:$runs,
                        DefaultValuedParameter<"uint64_t", "0">:$stride);
  let assemblyFormat = "`<` $file `,` struct($offset, $size, $hash, $start, $runs, $stride) `>`";
  let genVerifyDecl = 1;
}

def Dtf_Comparison : I32EnumAttr<"Comparison", "comparison", [
    I32EnumAttrCase<"Equal", 0, "eq">, I32EnumAttrCase<"NotEqual", 1, "ne">,
    I32EnumAttrCase<"Less", 2, "lt">, I32EnumAttrCase<"LessEqual", 3, "le">,
    I32EnumAttrCase<"Greater", 4, "gt">, I32EnumAttrCase<"GreaterEqual", 5, "ge">]> {
  let cppNamespace = "::dtf";
}

def Dtf_Combining : I32EnumAttr<"Combining", "way to combine rows", [
    I32EnumAttrCase<"Replace", 0, "replace">, I32EnumAttrCase<"Add", 1, "add">,
    I32EnumAttrCase<"Subtract", 2, "sub">, I32EnumAttrCase<"Max", 3, "max">,
    I32EnumAttrCase<"Min", 4, "min">]> {
  let cppNamespace = "::dtf";
}

def Dtf_StringEdit : I32EnumAttr<"StringEdit", "edit of a string", [
    I32EnumAttrCase<"Lower", 0, "lower">, I32EnumAttrCase<"Upper", 1, "upper">,
    I32EnumAttrCase<"Strip", 2, "strip">]> {
  let cppNamespace = "::dtf";
}

def Dtf_HashFunction : I32EnumAttr<"HashFunction", "hash function", [
    I32EnumAttrCase<"Farm", 0, "farm">, I32EnumAttrCase<"Murmur", 1, "murmur">,
    I32EnumAttrCase<"Sip", 2, "sip">]> {
  let cppNamespace = "::dtf";
}

def Dtf_UnicodeErrors : I32EnumAttr<"UnicodeErrors", "way to treat what is not a character", [
    I32EnumAttrCase<"Replace", 0, "replace">, I32EnumAttrCase<"Ignore", 1, "ignore">,
    I32EnumAttrCase<"Strict", 2, "strict">]> {
  let cppNamespace = "::dtf";
}

def Dtf_Sampler : I32EnumAttr<"Sampler", "distribution of classes", [
    I32EnumAttrCase<"Uniform", 0, "uniform">, I32EnumAttrCase<"LogUniform", 1, "log_uniform">,
    I32EnumAttrCase<"Fixed", 2, "fixed">, I32EnumAttrCase<"Learned", 3, "learned">]> {
  let cppNamespace = "::dtf";
}

def Dtf_Reduction : I32EnumAttr<"Reduction", "reduction", [
    I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Product", 1, "product">,
    I32EnumAttrCase<"Max", 2, "max">, I32EnumAttrCase<"Min", 3, "min">,
    I32EnumAttrCase<"Mean", 4, "mean">]> {
  let cppNamespace = "::dtf";
}

def Dtf_RecordKind : I32EnumAttr<"RecordKind", "kind of record", [
    I32EnumAttrCase<"Lines", 0, "lines">, I32EnumAttrCase<"FixedLength", 1, "fixed_length">,
    I32EnumAttrCase<"TfRecords", 2, "tfrecords">, I32EnumAttrCase<"WholeFiles", 3, "whole_files">,
    I32EnumAttrCase<"Names", 4, "names">]> {
  let cppNamespace = "::dtf";
}

def Dtf_SummaryKind : I32EnumAttr<"SummaryKind", "kind of summary", [
    I32EnumAttrCase<"Scalar", 0, "scalar">, I32EnumAttrCase<"Histogram", 1, "histogram">,
    I32EnumAttrCase<"Image", 2, "image">, I32EnumAttrCase<"Audio", 3, "audio">,
    I32EnumAttrCase<"Whole", 4, "whole">]> {
  let cppNamespace = "::dtf";
}

def Dtf_Optimizer : I32EnumAttr<"Optimizer", "optimizer", [
    I32EnumAttrCase<"GradientDescent", 0, "sgd">, I32EnumAttrCase<"Momentum", 1, "momentum">,
    I32EnumAttrCase<"Nesterov", 2, "nesterov">, I32EnumAttrCase<"Adam", 3, "adam">,
    I32EnumAttrCase<"Adagrad", 4, "adagrad">, I32EnumAttrCase<"Adadelta", 5, "adadelta">,
    I32EnumAttrCase<"RmsProp", 6, "rmsprop">, I32EnumAttrCase<"Ftrl", 7, "ftrl">]> {
  let cppNamespace = "::dtf";
}

#endif
