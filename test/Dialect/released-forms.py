# The generic form of an op lists its operands and attributes as ODS declares them. So that such text
# of a release still parses, an op may gain optional attributes, but no group of operands.
# RUN: %python %s %S/../../include %S/../Driver/Inputs/version-1-ops.txt

import json
import sys
from pathlib import Path

from harness import tool


def declared_ops(include):
    """By name, a word for each part of the op: `operand`, `[operand]`, `name=Kind?` and so on."""
    flags = ["--dump-json", "-I", include, "-I", "/usr/lib/llvm-22/include"]
    records = json.loads(tool("llvm-tblgen", *flags, f"{include}/dtf/Dialect/Ops.td").stdout)

    def word_for(role, argument, name):
        record = records[argument["def"]]
        if "OpVariable" in record["!superclasses"]:
            record = records[record["constraint"]["def"]]
        if "Attr" in record["!superclasses"]:
            mark = "?" if record["isOptional"] or record["defaultValue"] else ""
            return f"{name}={record['storageType'].strip().split('::')[-1]}{mark}"
        return f"[{role}]" if {"Optional", "Variadic"} & set(record["!superclasses"]) else role

    return {
        op["opName"]: [
            *(word_for("operand", *each) for each in op["arguments"]["args"]),
            *(word_for("result", *each) for each in op["results"]["args"]),
            *("region" for _ in op["regions"]["args"]),
            *(each["def"] for each in op["traits"] if each["def"].startswith("AttrSized")),
        ]
        for op in map(records.get, records["!instanceof"]["Op"])
    }


present = declared_ops(sys.argv[1])
released = [line.split() for line in Path(sys.argv[2]).read_text().splitlines()]
assert released
for name, *words in released:
    kept = [word for word in present[name] if word in words or not word.endswith("?")]
    assert kept == words, f"dtf.{name} was {words}, and is now {present[name]}"
