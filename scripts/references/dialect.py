"""docs/dialect.md, from the TableGen files and test/Dialect/examples.mlir."""

import re
import sys
import textwrap
from pathlib import Path

from references.sources import (
    NOTICE,
    ROOT,
    SOURCES,
    Record,
    flat,
    instances,
    position,
    prose,
    records_in,
    wrapped,
)  # fmt: skip

EXAMPLES = ROOT / "test/Dialect/examples.mlir"

INTRODUCTION = """
Each op has an example, in which the values that it takes are assumed to exist. Where an op has parts
that may be left out, its full syntax follows, without the types. There, `$name` stands for an
operand or an attribute, and `⟨ ⟩` marks an optional part.

An op with effects also takes `after(%token, ...)`, which makes it wait for those tokens, and gives a
token `done` as its last result. [The language](language.md#order) explains that, and the
[glossary](glossary.md) has the other terms.
"""


def example_of(name: str) -> str:
    function = name.removeprefix("dtf.").replace(".", "_")
    found = re.search(
        rf"^func\.func @{function}\(.*? {{\n(.*?)^  return$", EXAMPLES.read_text(), re.M | re.S
    )
    if not found or name not in found[1]:
        sys.exit(f"{EXAMPLES} needs a function @{function} that shows {name}")
    return textwrap.dedent(found[1])


def settings_of(op: Record) -> str:
    """Those of a pipeline's stage, which its declaration lists as `name`, `name=N` or `name?`."""
    names = re.findall(r'kSettings = "(.*)"', op["extraClassDeclaration"])[0].split()
    forms = {"?": "(`{0}`)?", "=": "(`{0}` ${0})?", "": "`{0}` ${0}"}
    return " ".join(
        forms[mark].format(name) for name, mark in re.findall(r"(\w+)([?=]?)\S*", " ".join(names))
    )


def syntax(op: Record) -> str:
    """Its assembly format up to the types, as a reader would write it."""
    inner = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    text = flat(op["assemblyFormat"])
    text = re.sub(rf"custom<Settings>{inner}", lambda _: settings_of(op), text)
    text = re.sub(rf"custom<Features>{inner}", "`[` $features `]`", text)
    text = re.sub(rf"custom<OrNone>{inner}", "(`or_none`)?", text)
    text = re.sub(r"\(`after` `\(` \$after\^ `\)`\)\?", "", text)
    text = re.sub(
        r"oilist ?\(([^()]*)\)",
        lambda x: " ".join(f"({each})?" for each in x[1].split("|")),
        text,
    )
    text = re.split(r"custom<Placement>|attr-dict", text)[0]
    text = re.sub(r"custom<\w+>\((\$\w+)\)", r"\1", text)
    text = re.sub(rf"`:` (custom<\w+>|type|qualified){inner}", "", text)
    for constraint, name in op["arguments"]["args"]:
        if constraint["def"] == "UnitAttr":
            text = re.sub(rf"\${name}\b", "", text)
    words: list[str] = []
    groups = []
    for word in re.findall(r"`[^`]*`|\)\?|[()]|[^\s()`^]+", text):
        if word == "(":
            groups.append(len(words))
        elif word == ")":
            groups.pop()
        elif word == ")?":
            words[groups.pop()] = "⟨"
        words.append("⟩" if word == ")?" else word.strip("`"))
    text = " ".join(word for word in words if word.strip() not in ("", "\\n"))
    return re.sub(r"(?<=[⟨(\[<]) | (?=[⟩)\]>,])", "", text)


def listed(records: dict[str, Record], values: Record, wants_attributes: bool = False) -> str:
    def describe(record: Record, name: str) -> str:
        kinds = record["!superclasses"]
        choices = [f"`{records[x['def']]['str']}`" for x in record.get("enumerants", [])]
        note = "a list" if "Variadic" in kinds else "optional" if "Optional" in kinds else ""
        note = f"{', '.join(choices[:-1])} or {choices[-1]}" if choices else note
        return f"`{name}` ({note})" if note else f"`{name}`"

    return ", ".join(
        describe(records[constraint["def"]], name)
        for constraint, name in values["args"]
        if ("Attr" in records[constraint["def"]]["!superclasses"]) == wants_attributes
    )


def effects(records: dict[str, Record], op: Record) -> str:
    traits = [records[trait["def"]] for trait in op["traits"]]
    declared = {x["def"] for each in traits for x in each.get("effects", [])}
    names = {each.get("trait", "") for each in traits}
    words = {
        "reads state": "MemRead" in declared,
        "writes state": "MemWrite" in declared,
        "may wait for another op": "Waiting" in names,
        "those of the ops inside": "HasRecursiveMemoryEffects" in names,
    }
    return ", ".join(word for word, applies in words.items() if applies)


def name_of(records: dict[str, Record], op: Record) -> str:
    return f"{records[op['opDialect']['def']]['name']}.{op['opName']}"


def section_of(records: dict[str, Record], op: Record) -> str:
    name = name_of(records, op)
    parts = [f"### `{name}`\n", prose(f"{op['summary']}.\n\n{op['description']}")]
    parts.append(f"```mlir\n{example_of(name)}```\n")
    if "⟨" in (form := syntax(op)):
        whole = re.sub(r"⟨.*?⟩", lambda x: x[0].replace(" ", "\0"), f"{name} {form}")
        lines = textwrap.fill(whole, 96, subsequent_indent="    ", break_long_words=False)
        parts.append("```text\n" + lines.replace("\0", " ") + "\n```\n")
    facts = {
        "Operands": listed(records, op["arguments"]),
        "Attributes": listed(records, op["arguments"], wants_attributes=True),
        "Results": listed(records, op["results"]),
        "Effects": effects(records, op),
    }
    # The example says all there is about an op such as `dtf.exp`.
    if position(op)[0] != "ElementwiseOps.td" or facts["Attributes"]:
        parts.append("".join(wrapped(f"{key}: {x}", "- ") for key, x in facts.items() if x))
    return "".join(f"\n{part}" for part in parts if part)


def annotations() -> str:
    """The constants of Annotations.h, with the comments above them."""
    header = (SOURCES / "Dialect/Annotations.h").read_text()
    return "".join(
        wrapped(
            ", ".join(f"`{name}`" for name in re.findall(r'"(dtf\.\w+)"', constants))
            + f": {comment.replace('///', '')}",
            "- ",
        )
        for comment, constants in re.findall(r"((?:///.*\n)+)((?:constexpr .*\n)+)", header)
    )


def definitions(records: dict[str, Record], kind: str, sigil: str) -> str:
    def meaning(record: Record) -> str:
        # The summary of a type is only its name.
        lead = f"{record['summary']}. " if record["summary"][:1].isupper() else ""
        return lead + str(record["description"])

    return "".join(
        wrapped(f"`{sigil}dtf.{x['mnemonic']}`: {meaning(x)}", "- ")
        for x in instances(records, kind)
    )


def dialect_page() -> str:
    main, gpu = SOURCES / "Dialect/Ops.td", SOURCES / "Dialect/Gpu/Ops.td"
    records = records_in(main)
    families: dict[str, tuple[dict[str, Record], Path]] = {
        re.sub(r"\B[A-Z]", lambda x: " " + x[0].lower(), name): (
            records,
            main.with_name(f"{name}Ops.td"),
        )
        for name in re.findall(r"/(\w+)Ops\.td", main.read_text())
    }
    families["GPU"] = records_in(gpu), gpu
    index, sections = "", ""
    for title, (own, file) in families.items():
        ops = [op for op in instances(own, "Op") if position(op)[0] == file.name]
        names = ", ".join(f"`{op['opName']}`" for op in ops)
        index += wrapped(f"[{title} ops](#{title.lower().replace(' ', '-')}-ops): {names}", "- ")
        heading = re.findall(r"\A(?://.*\n)*", file.read_text())[0].replace("//", "")
        sections += f"\n## {title} ops\n" + (f"\n{prose(heading)}" if heading else "")
        sections += "".join(section_of(own, op) for op in ops)
    opening = f"This page lists every op, type and attribute of dtf's MLIR dialect. {NOTICE}"
    return (
        f"# The dialect\n\n{prose(opening)}\n{prose(records['Dtf_Dialect']['description'])}\n"
        f"{prose(INTRODUCTION)}\n## The ops by family\n\n{index}\n"
        f"## Types\n\n{definitions(records, 'Dtf_Type', '!')}\n"
        f"## Attributes\n\n{definitions(records, 'Dtf_Attr', '#')}\n"
        f"## Annotations\n\n{annotations()}{sections}"
    )
