# ONNX files as users have them: with external data, from a hub's cache, or damaged.
# RUN: %onnx %s

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
from harness import assert_mentions, run, scratch, tool
from onnx_models import agree, assert_close, expected, normal, parse, save, write

TEXT = """g (float[rows, 128] x) => (float[rows, 256] y, float[rows, 256] product) {
  product = MatMul(x, w)
  y = Add(product, b)
}"""
WEIGHTS = {"w": normal(128, 256), "b": normal(256)}
feeds = {"x": normal(3, 128)}
whole = write(TEXT, **WEIGHTS)
wanted = expected(whole, feeds)
np.savez(saved_feeds := scratch(".npz"), **feeds)


def refusal(path, *flags):
    return tool("dtf-run", path, f"--feed={saved_feeds}", *flags, status=1).stderr


# Its contents tell what it is. Weights stay in the file.
agree(scratch(".bin", Path(whole).read_bytes()), feeds)
text = tool("dtf-translate", "--import-onnx", whole, "--reference-weights").stdout
assert_mentions(text, f'#dtf.parameter<"{whole}"', "tensor<?x128xf32>")
tool("dtf-translate", "--import-onnx", whole, "-o", translated := scratch(".mlir"))
assert_close(run(translated, feeds=feeds), wanted)
assert_close(run(whole, "--fetch=product", feeds=feeds), {"product": wanted["product"]})
np.save(middle := scratch(".npy"), wanted["product"])
assert_close(run(whole, "--fetch=y", f"--feed=product={middle}"), {"y": wanted["y"]})
assert_mentions(
    tool("dtf-translate", "--inspect", whole).stdout,
    *("2 nodes", "x  f32[rows, 128]", "y  f32[rows, 256]", "2 tensors with 33024 elements"),
)
assert_mentions(refusal(whole, "--fetch=produkt"), "the model has no such tensor", "'product'")
assert_mentions(refusal(whole, "--target=y"), "has no target 'y'", "--fetch")
assert_mentions(refusal(whole, "--entry=serve"), "has the one entry 'main'")

with tempfile.TemporaryDirectory() as name:
    root = Path(name)
    (folder := root / "model").mkdir()
    path, data = folder / "model.onnx", folder / "model.onnx_data"
    onnx.save(
        parse(TEXT, **WEIGHTS),
        path,
        save_as_external_data=True,
        location=data.name,
        size_threshold=0,
    )
    assert_close(run(path, feeds=feeds), wanted)
    assert_mentions(tool("dtf-translate", "--inspect", path).stdout, f"in {data.name}")

    def with_keys(**keys):
        model = onnx.load(path, load_external_data=False)
        for entry in model.graph.initializer[0].external_data:
            entry.value = keys.get(entry.key, entry.value)
        (changed := folder / "changed.onnx").write_bytes(model.SerializeToString())
        return changed

    outside = Path(shutil.copy(data, root / "outside"))
    (folder / "link").symlink_to(outside)
    (folder / "up").symlink_to(root)
    for location in ("../outside", str(outside), "a/../../outside", "link", "up/outside"):
        assert_mentions(refusal(with_keys(location=location)), "'w'", "outside the model's folder")
    os.mkfifo(folder / "pipe")
    assert_mentions(refusal(with_keys(location="pipe")), "which is not a file")
    assert_mentions(refusal(with_keys(location="absent")), "absent", "must lie beside the model")
    assert_mentions(refusal(with_keys(offset="9999")), "its data ends at byte", data.name)
    assert_mentions(refusal(with_keys(offset="-1")), "its data has the offset '-1'")
    assert_mentions(refusal(with_keys(length="8")), "it has 8 bytes, which do not fit")

    # A hub's cache has both files as links into one folder.
    (snapshot := root / "snapshot").mkdir()
    (root / "blobs").mkdir()
    for number, file in enumerate((path, data)):
        (snapshot / file.name).symlink_to(shutil.copy(file, root / f"blobs/{number}"))
    assert_close(run(snapshot / path.name, feeds=feeds), wanted)

    # The compile cache notices data that has changed.
    output, caching = scratch(".npz"), os.environ | {"DTF_CACHE_DIR": str(root / "cache")}
    for factor in (1, 0):
        data.write_bytes((factor * np.fromfile(data, np.float32)).tobytes())
        tool("dtf-run", path, f"--feed={saved_feeds}", f"--output={output}", env=caching)
        assert_close(np.load(output), {name: factor * y for name, y in wanted.items()})

contents = Path(whole).read_bytes()
for damaged, message in [
    (contents[: len(contents) // 2], "damaged or cut short"),
    (contents[:2], "has no graph"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
    (b"<!DOCTYPE html><title>model.onnx</title>", "this is a web page"),
]:
    assert_mentions(refusal(file := scratch(".onnx", damaged)), file, message)
for opset in (6, 99):
    assert_mentions(
        refusal(write(TEXT, opset, **WEIGHTS)), f"the model has opset {opset}, but dtf reads"
    )

# Nodes out of order, and initializers that are listed as inputs, as older exporters do.
model = parse(TEXT, **WEIGHTS)
model.graph.node.reverse()
model.graph.input.append(onnx.helper.make_tensor_value_info("b", onnx.TensorProto.FLOAT, [256]))
agree(save(model), feeds, feeds | {"b": normal(256)})
