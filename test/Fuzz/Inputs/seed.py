"""seed.py FOLDER writes a sound input for each parser of Parsers.cpp, in that file's order."""

import io
import sys
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parent.parent.parent


def saved(save, *arrays):
    save(file := io.BytesIO(), *arrays)
    return file.getvalue()


ENTRY = b"\x08\x07\x12\x04\x12\x02\x08\x01\x28\x06"
SLICED = b"\x08\x01\x12\x04\x12\x02\x08\x04\x3a\x06\x0a\x04\x08\x01\x10\x02"
SEEDS = [
    [
        saved(np.save, array)
        for array in (np.eye(2).T, np.array(["é", "ab"]), np.arange(3, dtype=">i2"))
    ],
    [saved(np.savez_compressed, np.arange(4)), saved(np.savez, np.ones(1))],
    [b"[[1, 2.5], [3, 4]]", b'["a"]'],
    [
        b'{"ps": ["a:1"], "worker": {"3": {"host": "[::1]:2", "cpus": 2}}}',
        b"{'cluster': {'a': ('b:1',)}, 'task': {'type': 'a'}}",
    ],
    [b"/job:ps/replica:0/task:1/device:GPU:*", b"cpu:0"],
    [b"r[1-2]n[08-10,12],other"],
    [(TESTS / "Driver/Inputs/version-1.dtfb").read_bytes()[:200]],
    [
        b"\x0a\x05\x08\x0e\x12\x01\x02\x12\x09\x01\0\0\0\0\0\0\0a",
        b"\x0a\x05\x08\x04\x12\x01\x08\x12\x0812345678\x18\x01",
    ],
    [b"\x08\x07\x12\x04\x12\x02\x08\x02\x22\x05\x01\x02abc"],
    [(TESTS / "Import/Inputs/models/checkpoint/model.index").read_bytes()],
    [b"10 4 5,5:-"],
    [b'model_checkpoint_path: "a\\303"\nall_model_checkpoint_paths: "/b"\n'],
    [bytes([1, 118, len(entry)]) + entry + b"\0\x01abcde" for entry in (ENTRY, SLICED)],
    [b"\x0b\0\0\0\x0a\x09\x0a\x05\x08\x03\x12\x01\x02\x10\x04abcd"],
]

Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
for parser, inputs in enumerate(SEEDS):
    for number, contents in enumerate(inputs):
        Path(sys.argv[1], f"seed-{parser}-{number}").write_bytes(bytes([parser]) + contents)
