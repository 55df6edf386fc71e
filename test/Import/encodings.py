# Each way in which a graph may spell a tensor, a type or an output means what it does to TensorFlow.
# RUN: %python %s

import numpy as np
from graphs import dims, fed, node, strings
from harness import run, scratch, tool
from training import folder


def constant(name, dtype, shape, content):
    return node(
        name,
        "Const",
        value=f"tensor {{ dtype: DT_{dtype} tensor_shape {{ {dims(shape)} }} {content} }}",
    )


got = run(
    scratch(
        ".pbtxt",
        constant("packed", "STRING", [3], f'tensor_content: "\\002\\000\\310\\001ab{"x" * 200}"')
        + constant("repeated", "STRING", [3], 'string_val: ["a", "b"]')
        + constant("flags", "BOOL", [2], 'tensor_content: "\\000\\002"')
        + node("counts", "Cast", "flags", DstT="type: DT_INT32")
        + node("unused", "Odd", T="type: DT_FLOAT8_E5M2"),
    ),
    "--fetch=packed",
    "--fetch=repeated",
    "--fetch=counts",
)
assert got["packed"].tolist() == [b"ab", b"", b"x" * 200]
assert got["repeated"].tolist() == [b"a", b"b", b"b"]
assert got["counts"].tolist() == [0, 1]

# A fed output has the type that its op gives it, even if dtf cannot run that op.
sources = (
    node("filled", "SparseFillEmptyRows", T="type: DT_INT64")
    + node("split", "StringSplit")
    + node("norm", "FusedBatchNormV3", T="type: DT_HALF", U="type: DT_FLOAT")
    + node(
        "parsed",
        "ParseExample",
        Nsparse="i: 1",
        sparse_types="list { type: DT_FLOAT }",
        Tdense="list { type: DT_INT32 }",
    )
    + node("shape", "Shape", T="type: DT_DOUBLE")
)
types = {
    "filled:2": bool,
    "split:0": np.int64,
    "norm:0": np.float16,
    "norm:1": np.float32,
    "parsed:1": np.float32,
    "parsed:2": np.int64,
    "parsed:3": np.int32,
    "shape:0": np.int32,
}
feeds = {name: np.ones(2, dtype) for name, dtype in types.items()}
got = run(scratch(".pbtxt", sources), *(f"--fetch={name}" for name in types), feeds=feeds)
assert {name: value.dtype for name, value in got.items()} == types


def function(name, body, **results):
    outputs = "".join(f'output_arg {{ name: "{key}" }} ' for key in results)
    returned = "".join(f'ret {{ key: "{key}" value: "{x}" }} ' for key, x in results.items())
    signature = f'signature {{ name: "{name}" input_arg {{ name: "x" }} input_arg {{ name: "p" }} {outputs} }}'
    return f"function {{ {signature} {body.replace('node {', 'node_def {')} {returned} }}"


# In a function, an output goes by its name, also that of another function.
inner = function(
    "inner",
    node("s", "Switch", "x", "p")
    + node("a", "Neg", "s:output_true:0")
    + node("b", "Square", "s:output_false:0")
    + node("m", "Merge", "b:y:0", "a:y:0"),
    value="m:output:0",
    side="m:value_index:0",
)
outer = function("outer", node("c", "inner", "x", "p"), first="c:side:0", second="c:value:0")
calls = fed("x", "FLOAT") + fed("p", "BOOL") + node("y", "outer", "x", "p")
calls = scratch(".pbtxt", f"{calls} versions {{ producer: 100 }} library {{ {inner} {outer} }}")
for p, expected in [("true", "y:0 = 1\ny:1 = -3\n"), ("false", "y:0 = 0\ny:1 = 9\n")]:
    assert (
        tool("dtf-run", calls, "--feed=x=3", f"--feed=p={p}", "--fetch=y:0", "--fetch=y:1").stdout
        == expected
    )

# A SavedModel as text names the types of references, and spells out its assets.
((model := folder()) / "assets").mkdir(parents=True)
(model / "saved_model.pbtxt").write_text(f"""meta_graphs {{
  graph_def {{ {strings("path", "elsewhere")} {node("y", "Identity", "path")} }}
  collection_def {{ key: "saved_model_assets" value {{ any_list {{ value {{
    [type.googleapis.com/tensorflow.AssetFileDef] {{ tensor_info {{ name: "path:0" }} filename: "words" }} }} }} }} }}
  collection_def {{ key: "other" value {{ any_list {{ value {{ [type.googleapis.com/some.Other] {{ a: 1 }} }} }} }} }}
  signature_def {{ key: "serving_default" value {{ outputs {{ key: "y" value {{ name: "y:0" dtype: DT_STRING_REF }} }} }} }}
}}""")
assert run(str(model))["y"] == f"{model}/assets/words".encode()
