# A table or a queue is shared with the graphs that mean it, and with no others.
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %python %s

import dtf
from graphs import fed, ints, node, strings
from harness import Cluster, assert_mentions, run, scratch, tool
from training import folder

TYPES = {"key_dtype": "type: DT_STRING", "value_dtype": "type: DT_INT32"}


def lookup(kind="HashTableV2", **naming):
    return (
        node("table", kind, **TYPES, **naming)
        + strings("word", "cat")
        + ints("none", [-1], [])
        + node("y", "LookupTableFindV2", "table", "word", "none")
    )


def filling(number, name="fill"):
    keys, values = f"{name}/keys", f"{name}/values"
    return (
        strings(keys, "cat")
        + ints(values, [number])
        + node(name, "LookupTableImportV2", "table", keys, values)
    )


def saved_model(graph):
    (model := folder()).mkdir()
    (model / "saved_model.pbtxt").write_text(f"""meta_graphs {{ graph_def {{ {graph} }}
      collection_def {{ key: "legacy_init_op" value {{ node_list {{ value: "fill" }} }} }} }}""")
    return str(model)


# Two models in one session.
NAMED, BY_NODE = {"shared_name": 's: "words"'}, {"use_node_name_sharing": "b: true"}
for write, declaration in [
    (lambda text: scratch(".pbtxt", text), lookup()),
    (lambda text: scratch(".pbtxt", text), lookup("MutableHashTableV2")),
    (lambda text: scratch(".pbtxt", text), lookup(**NAMED)),
    (lambda text: scratch(".pbtxt", text), lookup(**BY_NODE)),
    (saved_model, lookup(**NAMED)),
]:
    models = [write(declaration + filling(number)) for number in (1, 2)]
    with dtf.Session() as session:
        for model in models:
            session.load(session.compile(model, target="fill")).run()
        found = [
            session.load(session.compile(model, fetch="y")).run()["y"].tolist() for model in models
        ]
        assert found == [[1], [2]], (declaration, found)


# Tables without names in two functions, whose nodes are called alike.
def function(name, number):
    body = lookup().replace('input: "none"', 'input: "none" input: "^fill"') + filling(number)
    return f"""function {{ signature {{ name: "{name}" output_arg {{ name: "r" }} }}
      {body.replace("node {", "node_def {")} ret {{ key: "r" value: "y:values:0" }} }}"""


calls = (
    node("first", "f")
    + node("second", "g")
    + f"library {{ {function('f', 1)} {function('g', 2)} }}"
)
text = tool(
    "dtf-translate",
    "--import-tensorflow",
    scratch(".pbtxt", calls),
    "--fetch=first",
    "--fetch=second",
).stdout
assert_mentions(text, 'private "f/table#', 'private "g/table#')

with Cluster(worker=1) as cluster:
    cluster.start_all()
    chief = scratch(".pbtxt", lookup(**NAMED) + filling(1))
    error = tool("dtf-run", chief, cluster.connect(), "--fetch=y", status=1).stderr
    assert_mentions(error, "table 'table' is not initialized")
    run(chief, cluster.connect(), "--target=fill")
    # Another worker's graph may differ, encode its constants otherwise, or lack the initializer.
    packed = filling(1, "other").replace("string_val: ['cat']", 'tensor_content: "\\003cat"')
    for graph in (ints("extra", [1]) + lookup(**NAMED) + packed, lookup(**NAMED)):
        assert run(scratch(".pbtxt", graph), cluster.connect(), "--fetch=y")["y"] == [1]
    # A table that changes is shared by its name alone, as a variable is.
    changing = lookup("MutableHashTableV2", **BY_NODE)
    run(scratch(".pbtxt", changing + filling(7)), cluster.connect(), "--target=fill")
    assert run(scratch(".pbtxt", changing + filling(8)), cluster.connect(), "--fetch=y")["y"] == [7]
    # Where the data is fed, the name is all that there is, so other data is refused.
    graph = lookup(shared_name='s: "fed"') + fed("keys", "STRING", -1) + fed("values", "INT32", -1)
    graph = scratch(".pbtxt", graph + node("fill", "InitializeTableV2", "table", "keys", "values"))
    for keys, values, status in [
        ('"cat"', 1, 0),
        ('"cat","cat"', "1,1", 0),
        ('"cat"', 2, 1),
        ('"dog"', 1, 1),
        ('"cat","dog"', "1,2", 1),
    ]:
        feeds = f"--feed=keys=[{keys}]", f"--feed=values=[{values}]"
        said = tool(
            "dtf-run", graph, cluster.connect(), "--target=fill", *feeds, status=status
        ).stderr
        assert ("initialized already, with other data" in said) == bool(status), said
    assert run(graph, cluster.connect(), "--fetch=y")["y"] == [1]
