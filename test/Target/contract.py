# The declared instructions take all that the first release wrote, and a faulty declaration is an
# error of the build.
# RUN: %python %s %S/../Driver/Inputs/version-1-instructions.txt

import re
import sys
from pathlib import Path

from definitions import ROOT
from harness import assert_mentions, scratch, tool


def generate(declarations, status=0):
    source = scratch(".td", f'include "dtf/Target/Instructions.td"\n{declarations}')
    folders = [f"-I{ROOT}/include", "-I/usr/lib/llvm-22/include"]
    return tool("dtf-tblgen", "-list-instructions", *folders, source, status=status)


def parse(listing):
    """For each instruction, its attributes' types, and those that it requires."""
    instructions = {}
    for name, *attribute in map(str.split, listing.splitlines()):
        types, required = instructions.setdefault(name, ({}, set()))
        if attribute:
            key, presence, type_ = attribute
            types[key] = re.sub(r"^std::optional<(.*)>$", r"\1", type_)
            required |= {key} if presence == "required" else set()
    return instructions


NOVEL = """def Dtf_NovelOp : Dtf_Op<"novel", [%s]> { let arguments = (ins Dtf_Tensor:$input, %s); }
def : Dtf_Instruction<Dtf_NovelOp>;"""
current = parse(generate(NOVEL % ("Pure", "I64Attr:$axis, UnitAttr:$is_odd")).stdout)
assert current["novel"] == ({"axis": "int64_t", "is_odd": "bool"}, {"axis"})

released = parse(Path(sys.argv[1]).read_text())
assert "gpu.launch" in released
for name, (types, required) in released.items():
    assert types.items() <= current[name][0].items(), f"{name} has lost an attribute"
    assert current[name][1] <= required, f"{name} requires more than it did"

for declarations, message in [
    (NOVEL % ("Pure", "TypeAttr:$like"), "an instruction cannot hold the attribute 'like'"),
    (NOVEL % ("MemoryEffects<[MemWrite]>", "I64Attr:$axis"), "'novel' writes memory"),
    ("def : Dtf_Instruction<Dtf_DimOp>;", "'dim' has a Dtf_Instruction already"),
    ("def : Dtf_GpuInstruction<Dtf_ReadOp>;", "'read' has a Dtf_GpuInstruction already"),
    ("def : Dtf_GpuInstruction<Dtf_DimOp, (ins 1:$size)>;", "is not a record"),
]:
    assert_mentions(generate(declarations, status=1).stderr, message)
