// The stages of input pipelines. Each describes a dataset, and reads nothing until an iterator asks.

class Dtf_DatasetOf<string element, string name, string builder>
    : Type<CPred<"::dtf::isDatasetOfScalars($_self, ::dtf::ElementType::" # element # ")">, name,
           "::dtf::DatasetType">,
      BuildableType<"$_builder.getType<::dtf::DatasetType>(::mlir::RankedTensorType::get({}, $_builder."
                    # builder # "))">;
def Dtf_RecordDataset : Dtf_DatasetOf<"String", "dataset of strings", "getType<::dtf::StringType>()">;
def Dtf_NumberDataset : Dtf_DatasetOf<"I64", "dataset of i64", "getI64Type()">;
def Dtf_FileNames : TensorRankOf<[Dtf_StringType], [0, 1]>;

// `names` lists the op's settings in order. Each is written as its name and then a number or a
// `tensor<i64>`. `name=N` has a default, and `name?` is a flag, which may stand alone.
class Dtf_StageOp<string mnemonic, string opSummary, string names, dag operands,
                  list<Trait> traits = [], Type type = Dtf_DatasetType>
    : Dtf_Op<"data." # mnemonic, !listconcat([Dtf_Bookkeeping<Dtf_CpuOnly>], traits)> {
  let summary = opSummary;
  let arguments = !con(!if(!empty(names), (ins), (ins Variadic<Dtf_Size>:$dynamic, DenseI64ArrayAttr:$settings)),
                       operands);
  let results = (outs Res<type, "", [MemAlloc]>:$result);
  let extraClassDeclaration = "static constexpr ::llvm::StringLiteral kSettings = \"" # names # "\";";
  let hasVerifier = 1;
  string Settings = !if(!empty(names), " ", " `` custom<Settings>($dynamic, $settings, \"kSettings\") ");
}

// Sources

def Dtf_DataSlicesOp : Dtf_StageOp<"slices", "A dataset of the rows of some tensors, or of them `whole`", "",
                                   (ins Variadic<Dtf_Tensor>:$inputs, UnitAttr:$whole)> {
  let assemblyFormat = "(`whole` $whole^)? $inputs" # Placement # "`:` functional-type($inputs, $result)";
}

def Dtf_DataRangeOp : Dtf_StageOp<"range", "A dataset of the integers from `from` up to `to`",
                                  "from=0 to step=1", (ins), [], Dtf_NumberDataset> {
  let assemblyFormat = Settings # Placement;
}

class Dtf_FileStageOp<string mnemonic, string opSummary, string names = "">
    : Dtf_StageOp<mnemonic, opSummary, names,
                  (ins Dtf_FileNames:$files, DefaultValuedStrAttr<StrAttr, "">:$compression), [],
                  Dtf_RecordDataset> {
  let description = "The files are read in order. Their `compression` may be `\"GZIP\"` or `\"ZLIB\"`.";
  let assemblyFormat = "$files" # Settings # "(`compression` $compression^)?" # Placement # "`:` type($files)";
}

def Dtf_DataLinesOp : Dtf_FileStageOp<"lines", "A dataset of the lines of text files">;
def Dtf_DataTfRecordsOp : Dtf_FileStageOp<"tfrecords", "A dataset of the records of TFRecord files">;
def Dtf_DataFixedRecordsOp
    : Dtf_FileStageOp<"fixed_records", "A dataset of records of one length, between a header and a footer",
                      "bytes header=0 footer=0">;

def Dtf_DataCsvOp : Dtf_StageOp<"csv", "A dataset of the rows of CSV files, with a scalar for each field",
    "header? unquoted?",
    (ins Dtf_FileNames:$files, Variadic<Dtf_Tensor>:$defaults, DefaultValuedStrAttr<StrAttr, "">:$compression,
         DefaultValuedStrAttr<StrAttr, ",">:$delimiter, DefaultValuedStrAttr<StrAttr, "">:$missing,
         DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$columns),
    [AttrSizedOperandSegments]> {
  let description = [{
    A field that is empty, or is the text `missing`, takes its default. A default without elements makes
    its field required. `columns` lists the fields that are wanted, in rising order.
  }];
  let assemblyFormat = "$files `defaults` `(` $defaults `:` type($defaults) `)`" # Settings
      # "oilist(`compression` $compression | `delimiter` $delimiter | `missing` $missing | `columns` $columns)"
      # Placement # "`:` custom<Signature>(type($files), type($result))";
}

def Dtf_DataGenerateOp : Dtf_StageOp<"generate", "A dataset whose elements a function makes", "", (ins)> {
  let description = [{
    The first region yields a state, which the others take. `next` yields an element each time, until it
    fails with `OutOfRange`. Then `finally` runs, and yields nothing.
  }];
  let regions = (region SizedRegion<1>:$init_region, SizedRegion<1>:$next_region, SizedRegion<1>:$final_region);
  let assemblyFormat = Placement
      # "`:` qualified(type($result)) $init_region `next` $next_region `finally` $final_region";
}

// Stages that choose, order or hold elements

class Dtf_UnaryStageOp<string mnemonic, string opSummary, string names = "", dag more = (ins),
                       list<Trait> traits = []>
    : Dtf_StageOp<mnemonic, opSummary, names, !con((ins Dtf_DatasetType:$input), more), traits> {
  let assemblyFormat = "$input" # Settings # InputToResult;
}

def Dtf_DataTakeOp : Dtf_UnaryStageOp<"take", "The first elements of a dataset; all if `count` is negative", "count">;
def Dtf_DataSkipOp : Dtf_UnaryStageOp<"skip", "A dataset after its first elements; none if `count` is negative", "count">;
def Dtf_DataShardOp : Dtf_UnaryStageOp<"shard", "The elements whose position is `index` modulo `of`", "index of">;
def Dtf_DataRepeatOp : Dtf_UnaryStageOp<"repeat", "A dataset `count` times over, or without end", "count=-1">;
def Dtf_DataCacheOp : Dtf_UnaryStageOp<"cache", "Keeps a dataset in memory after its first whole pass">;
def Dtf_DataIgnoreErrorsOp : Dtf_UnaryStageOp<"ignore_errors", "A dataset without the elements that fail">;
def Dtf_DataPrefetchOp : Dtf_UnaryStageOp<"prefetch", "Makes up to `count` elements before they are asked for", "count=-1">;

def Dtf_DataShuffleOp : Dtf_UnaryStageOp<"shuffle", "Draws each element at random from the next `buffer` ones",
                                         "buffer seed=0 seed2=0", (ins UnitAttr:$fixed, UnitAttr:$continues)> {
  let description = [{
    With a seed, the order is TensorFlow's. Each pass has an order of its own, unless that is `fixed`.
    One that `continues` draws all epochs of the `dtf.data.repeat` right after it from one stream, as
    TensorFlow 1 does.
  }];
  let assemblyFormat = "$input" # Settings # "(`fixed` $fixed^)? (`continues` $continues^)?" # InputToResult;
}

class Dtf_JoiningStageOp<string mnemonic, string opSummary>
    : Dtf_StageOp<mnemonic, opSummary, "", (ins Variadic<Dtf_DatasetType>:$inputs)> {
  let assemblyFormat = "$inputs" # Placement # "`:` functional-type($inputs, $result)";
}

def Dtf_DataZipOp : Dtf_JoiningStageOp<"zip", "Joins the elements of several datasets, until one ends">;
def Dtf_DataConcatOp : Dtf_JoiningStageOp<"concat", "Several datasets, one after the other">;

// Batches

def Dtf_DataBatchOp : Dtf_UnaryStageOp<"batch", "Stacks every `size` elements", "size drop_remainder?",
    (ins Variadic<Dtf_Tensor>:$padding, Variadic<Dtf_ShapeVector>:$shapes), [AttrSizedOperandSegments]> {
  let description = [{
    With a scalar of `padding` for each component, the elements may differ in shape. Each is then filled up
    to its entry of `shapes`, or else to the result's type, and where that is open to the largest.
  }];
  let assemblyFormat = "$input" # Settings # "(`padding` `(` $padding^ `:` type($padding) `)`)?"
                       # "(`shapes` `(` $shapes^ `:` type($shapes) `)`)?" # InputToResult;
}

def Dtf_DataUnbatchOp : Dtf_UnaryStageOp<"unbatch", "A dataset of the rows of each element">;

// Stages with functions. A function may use tensors and resources from outside. It sees the tensors
// as they were when the stage was described, and runs on the iterator's device.

class Dtf_FunctionStageOp<string mnemonic, string opSummary, string names, dag more = (ins), string format = "">
    : Dtf_UnaryStageOp<mnemonic, opSummary, names, more> {
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$input" # Settings # format # InputToResult # " $region";
}

def Dtf_DataMapOp : Dtf_FunctionStageOp<"map", "Applies a function to each element", "parallel=1",
                                        (ins UnitAttr:$may_end), "(`may_end` $may_end^)?"> {
  let description = [{
    It works on `parallel` elements at once, or with -1 on one for each thread, and keeps their order.
    With `may_end`, a function that fails with `OutOfRange` ends the dataset.
  }];
}

def Dtf_DataFilterOp : Dtf_FunctionStageOp<"filter",
    "The elements for which a function yields true; if it `stops`, only up to the first other", "",
    (ins UnitAttr:$stops), "(`stops` $stops^)?">;

def Dtf_DataInterleaveOp : Dtf_FunctionStageOp<"interleave",
    "Makes a dataset of each element, and takes turns at those", "cycle=1 block=1 parallel?"> {
  let description = [{
    `cycle` datasets are open at a time, and each gives `block` elements in its turn. So by default it
    is a flat map. If it is `parallel`, each works ahead on its next block. The order stays the same.
  }];
}

def Dtf_DataScanOp : Dtf_FunctionStageOp<"scan", "Applies a function to a state and each element", "",
    (ins Variadic<Dtf_Tensor>:$initial), "`from` `(` $initial `:` type($initial) `)`"> {
  let description = "The function takes the state and an element, and yields the next state and a new element.";
}

def Dtf_DataGroupOp : Dtf_UnaryStageOp<"group", "Gathers elements of one key into windows, and reduces each"> {
  let description = [{
    The first region gives an element's key, and `size` the length of a key's windows, both as `tensor<i64>`.
    `reduce` takes the key and a full window as a dataset, and yields a dataset. At the end of the input,
    the other windows follow in the order of their keys.
  }];
  let regions = (region SizedRegion<1>:$key_region, SizedRegion<1>:$size_region, SizedRegion<1>:$reduce_region);
  let assemblyFormat = "$input" # InputToResult # " $key_region `size` $size_region `reduce` $reduce_region";
}

// Instructions.

// The dimensions of all components of the dataset or the iterator that the op gives.
def Dtf_ElementShape : Dtf_Derived<DefaultValuedAttr<DenseI64ArrayAttr, "{}">, "elementShapeOf(op)">;

foreach op = [Dtf_DataSlicesOp, Dtf_DataRangeOp, Dtf_DataLinesOp, Dtf_DataTfRecordsOp, Dtf_DataFixedRecordsOp,
              Dtf_DataCsvOp, Dtf_DataGenerateOp, Dtf_DataTakeOp, Dtf_DataSkipOp, Dtf_DataShardOp,
              Dtf_DataRepeatOp, Dtf_DataCacheOp, Dtf_DataIgnoreErrorsOp, Dtf_DataPrefetchOp, Dtf_DataShuffleOp,
              Dtf_DataZipOp, Dtf_DataConcatOp, Dtf_DataBatchOp, Dtf_DataUnbatchOp, Dtf_DataMapOp,
              Dtf_DataFilterOp, Dtf_DataInterleaveOp, Dtf_DataGroupOp] in
  def : Dtf_Instruction<op, (ins Dtf_HandleType:$type, Dtf_ElementShape:$shape)>;
def : Dtf_Instruction<Dtf_DataScanOp, (ins Dtf_HandleType:$type, Dtf_ElementShape:$shape,
                                           Dtf_Derived<I64Attr, "op.getInitial().size()">:$num_state)>;
