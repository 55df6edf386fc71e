# Values reach a program, and leave it, unchanged or not at all.
# RUN: %python %s

import numpy as np
from harness import assert_mentions, run, scratch, tool


def identity(element):
    return scratch(
        ".mlir",
        f"!t = tensor<?x{element}>\nfunc.func @main(%x: !t) -> !t {{\n"
        "  %y = dtf.identity %x : !t\n  return %y : !t\n}",
    )


def refusal(*flags):
    return tool("dtf-run", *flags, status=1).stderr


# The first of each pair rounds to the largest finite value.
for element, fits, too_large in (
    ("f16", 65519, 65520),
    ("bf16", 3.39e38, 3.4e38),
    ("f32", 3.4028235e38, 1e39),
):
    program = identity(element)
    got = run(program, feeds={"x": np.array([fits, -np.inf, np.nan])})["y"]
    assert np.isfinite(got[0]) and got[1] == -np.inf and np.isnan(got[2])
    np.save(single := scratch(".npy"), [1, -too_large])
    np.savez(archive := scratch(".npz"), x=[1, too_large])
    for flags in [f"x=[{too_large}]"], [f"x={single}"], [archive], [archive, "--batch-size=1"]:
        said = refusal(program, "--feed", *flags)
        assert_mentions(said, "feed 'x'", f"too large for {element}")
for text in "1e999", "[-1e999]":
    assert_mentions(refusal(program, f"--feed=x={text}"), "too large for f64")

# A spare array need not even be readable.
SPARE = {"notes": np.array([{}]), "labels": np.arange(7), "when": np.datetime64("2020")}
assert run(program, "--batch-size=2", feeds={"x": np.ones(4), **SPARE})["y"].tolist() == [1] * 4
np.savez(archive, **SPARE)
assert_mentions(refusal(program, f"--feed={archive}"), "no value is fed for 'x'", "labels")
np.savez(archive, x=SPARE["notes"])
assert_mentions(refusal(program, f"--feed={archive}"), archive, "pickled")
GRAPH = scratch(
    ".pbtxt",
    """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "labels" op: "NoOp" }
node { name: "scale" op: "PlaceholderWithDefault" input: "x"
       attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Mul" input: "x" input: "scale" attr { key: "T" value { type: DT_FLOAT } } }
""",
)
assert run(GRAPH, "--fetch=y", feeds={"x": 3.0, **SPARE})["y"] == 9
assert run(GRAPH, "--fetch=y", feeds={"x": 3.0, "scale": 2.0, "scales": 0})["y"] == 6
np.savez(archive, x=3.0, scael=2.0)
assert_mentions(refusal(GRAPH, "--fetch=y", f"--feed={archive}"), "did you mean 'scale'")
assert_mentions(refusal(GRAPH, "--fetch=y", "--feed=x=1", "--feed=notes=1"), "'notes'")

# NumPy's usual strings cannot end in a NUL.
program = identity("!dtf.string")
assert run(program, r'--feed=x=["a\u0000b", ""]')["y"].tolist() == [b"a\0b", b""]
kept = run(program, r'--feed=x=["a\u0000", "bc"]')["y"]
assert kept.tolist() == [b"a\0", b"bc"] == run(program, feeds={"x": kept})["y"].tolist()
said = refusal(program, r'--feed=x=["a\u0000", "b"]', f"--output={archive}")
assert_mentions(said, "'y'", "ends in a NUL")
