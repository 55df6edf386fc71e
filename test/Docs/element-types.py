# The lists of element types that cannot include ElementTypes.def agree with it.
# RUN: %python %s

import ast
import re

from definitions import ROOT, rows

table = rows("ElementTypes.def")
public = [row for row in table if row[4] not in ("None", "Object") or row[1] == "String"]

header = (ROOT / "include/dtf-c/Base.h").read_text()
in_c = re.findall(r"DTF_(\w+) = (\d+)", re.search(r"enum dtf_element \{.*?\}", header, re.S)[0])
assert in_c == [(name.upper(), number) for _, name, number, *_ in public], in_c

source = (ROOT / "python/dtf/_tensors.py").read_text()
in_python = ast.literal_eval(re.search(r"^ELEMENTS = (\[.*?\])", source, re.S | re.M)[1])
WORDS = {"f": "float", "bf": "bfloat", "i": "int", "ui": "uint"}
for _, _, number, name, *_ in public:
    spelled = re.sub(r"^[a-z]+(?=\d)", lambda letters: WORDS[letters[0]], name)
    assert in_python[int(number) - 1] == spelled, name

# Bundles and checkpoints of the first release have these numbers.
RELEASED = "none f16 bf16 f32 f64 i8 i16 i32 i64 ui8 ui16 ui32 ui64 bool string resource nested"
assert [(row[3], int(row[2])) for row in table[:17]] == [
    (name, number) for number, name in enumerate(RELEASED.split())
]
