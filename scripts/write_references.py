"""Rewrites what the manual takes from the sources. --check only compares.

docs/dialect.md and docs/passes.md come from the TableGen files, docs/options.md from
CompileOptions.def, and the tables of supported ops in docs/tensorflow.md and docs/onnx.md from the
importers' converters.

mlir-tblgen's own pages would run to thousands of lines, so this formats its records as tables.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "include" / "dtf"
LLVM = Path("/usr/lib/llvm-22")
NOTICE = "`scripts/write_references.py` generates this page from the `.td` files."

# The importer handles these itself, as it orders the graph. Each has a twin for references.
CONTROL_FLOW = ["Enter", "Exit", "Merge", "NextIteration", "Switch"]

Record = dict[str, Any]


def position(record: Record) -> tuple[str, int]:
    file, line = record["!locs"][0].split(":")
    return file, int(line)


def records_in(source: Path) -> dict[str, Record]:
    includes = ["-I", str(SOURCES.parent), "-I", str(LLVM / "include")]
    command = [str(LLVM / "bin/llvm-tblgen"), "--dump-json", *includes, str(source)]
    records: dict[str, Record] = json.loads(subprocess.check_output(command))
    return records


def instances(records: dict[str, Record], kind: str) -> list[Record]:
    return sorted((records[name] for name in records["!instanceof"].get(kind, [])), key=position)


def flat(text: str | None) -> str:
    return " ".join((text or "").split())


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        f"| {' | '.join(x.replace('|', chr(92) + '|') for x in row)} |\n" for row in lines
    )


def meaning(record: Record) -> str:
    summary = flat(record["summary"])
    # The summary of a type is only its name.
    lead = "" if summary == record.get("mnemonic") else summary + ". "
    return (lead + flat(record["description"])).replace("*", "\\*").strip()


def syntax(op: Record) -> str:
    """Its assembly format, as a reader would write it."""
    inner = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
    text = flat(op["assemblyFormat"])
    text = re.sub(r"custom<Placement>\(attr-dict\)|attr-dict(-with-keyword)?|oilist", "", text)
    text = re.sub(r"custom<\w+>\((\$\w+)\)", r"\1", text)
    text = re.sub(rf"(custom<\w+>|functional-type|type|qualified){inner}", "TYPES", text)
    text = re.sub(r"TYPES( ?`,` ?TYPES)+", "TYPES", text)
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


def arguments(records: dict[str, Record], values: Record) -> str:
    def mark(constraint: Record) -> str:
        record = records[constraint["def"]]
        kinds = record["!superclasses"]
        if "Attr" in kinds:
            return "=" + "|".join(records[x["def"]]["str"] for x in record.get("enumerants", []))
        return "..." if "Variadic" in kinds else "?" if "Optional" in kinds else ""

    return " ".join(f"`{name}{mark(constraint)}`" for constraint, name in values["args"])


def effects(records: dict[str, Record], op: Record) -> str:
    traits = [records[trait["def"]] for trait in op["traits"]]
    declared = {x["def"] for each in traits for x in each.get("effects", [])}
    names = {each.get("trait", "") for each in traits}
    words = [
        word
        for word, applies in [
            ("reads", "MemRead" in declared),
            ("writes", "MemWrite" in declared),
            ("waits", "Waiting" in names),
            ("as its ops", "HasRecursiveMemoryEffects" in names),
        ]
        if applies
    ]
    return ", ".join(words)


def ops_of(records: dict[str, Record], file: Path) -> str:
    heading = re.match(r"(//.*\n)*", file.read_text())
    rows = [
        [
            f"`{op['opName']} {syntax(op)}".strip() + "`",
            arguments(records, op["arguments"]),
            arguments(records, op["results"]),
            effects(records, op),
            meaning(op),
        ]
        for op in instances(records, "Op")
        if position(op)[0] == file.name
    ]
    introduction = flat(heading[0].replace("//", "") if heading else "")
    headings = ["Op", "Takes", "Gives", "Effects", "Meaning"]
    if not any(row[3] for row in rows):
        headings, *rows = (row[:3] + row[4:] for row in [headings, *rows])
    return f"{introduction}\n\n" + table(headings, rows)


def annotations() -> str:
    """The constants of Annotations.h, with the comments above them."""
    header = (SOURCES / "Dialect/Annotations.h").read_text()
    rows = [
        [
            " ".join(f"`{name}`" for name in re.findall(r'"(dtf\.\w+)"', constants)),
            flat(comment.replace("///", "")),
        ]
        for comment, constants in re.findall(r"((?:///.*\n)+)((?:constexpr .*\n)+)", header)
    ]
    return table(["Name", "Meaning"], rows)


def dialect_page() -> str:
    records = records_in(SOURCES / "Dialect/Ops.td")
    page = f"""# The dialect

{NOTICE} [The language](language.md) is the introduction.

{flat(records["Dtf_Dialect"]["description"])}

Each op's name begins with `dtf.`, and its request and group stand before the colon. `⟨ ⟩` marks what may be left out.
Under *Takes*, `...` marks a list of operands, `?` an optional one, and `=` an attribute. *Effects* says whether an op
reads or writes state, and whether it waits for another op. A family without that column has neither.
"""
    for title, kind, sigil in [("Types", "Dtf_Type", "!"), ("Attributes", "Dtf_Attr", "#")]:
        rows = [[f"`{sigil}dtf.{x['mnemonic']}`", meaning(x)] for x in instances(records, kind)]
        page += f"\n## {title}\n\n" + table(["Name", "Meaning"], rows)
    page += "\n## Annotations\n\n" + annotations()
    for family in re.findall(r"/(\w+)Ops\.td", (SOURCES / "Dialect/Ops.td").read_text()):
        page += f"\n## {family} ops\n\n" + ops_of(records, SOURCES / f"Dialect/{family}Ops.td")
    gpu = SOURCES / "Dialect/Gpu/Ops.td"
    records = records_in(gpu)
    name = instances(records, "Op")[0]["opDialect"]["def"]
    return page + f"\n## Ops of `{records[name]['name']}`\n\n" + ops_of(records, gpu)


def check_contract(each: Record) -> None:
    description = each["description"]
    example = re.search(r"Example: (test/\S+)", description)
    if not ("Requires:" in description and "Ensures:" in description and example):
        sys.exit(f"{each['argument']} must say what it requires and ensures, and name an example")
    if not (ROOT / example[1]).exists():
        sys.exit(f"{each['argument']} names the example {example[1]}, which does not exist")


def describe_pass(records: dict[str, Record], each: Record) -> str:
    check_contract(each)
    text = re.sub(
        r" (Requires|Ensures|Examples?):", r"\n- **\1:**", " " + flat(each["description"])
    )
    text = re.sub(r"test/[\w/-]+\.\w+", r"`\g<0>`", text)
    text = re.sub(r"^(?!-)(.+)\n", r"\1\n\n", text.strip())
    for option in (records[x["def"]] for x in each["options"]):
        text += f"\n- Option `{option['argument']}`: {flat(option['description'])}"
    return f"\n### `--{each['argument']}`\n\n{each['summary']}.\n\n{text}\n"


def describe_option(comment: str, name: str, value: str, traits: str, summary: str) -> list[str]:
    has = set(traits.replace("Tools", "Run Compile").replace("|", " ").split())
    tools = [f"`dtf-{tool.lower()}`" for tool in ("Run", "Compile") if tool in has]
    pipelines = [phase.lower() for phase in ("Partition", "Lowering") if phase in has]
    sentences = [
        "".join(re.findall(r'"(.*)"', summary)),
        comment.replace("///", ""),
        "It repeats." if "Repeats" in has else "",
        "The libraries take the file's text." if "File" in has else "",
    ]
    return [f"`{name}{value}`", ", ".join(tools), ", ".join(pipelines), flat(" ".join(sentences))]


def options_page() -> str:
    page = """# The compiler's options

`scripts/write_references.py` generates this page from [one table](../include/dtf/Support/CompileOptions.def).

The [libraries](embedding.md) take every option, in C, C++ and Python. An option without a value is a switch, which takes `true` or `false`.
The column *Flag of* names the tools that take the option as `--NAME`, and *Pipeline* the [pipeline of `dtf-opt`](tools.md#dtf-opt) in which it takes effect.
The tools work out the others from [flags of their own](tools.md), such as `--feed`, `--cluster` and `--job_name`. Every option that is set is part of [the cache's key](tools.md#the-cache).
"""
    row = r'((?:///.*\n)*)DTF_\w+_OPTION\("(.*?)", "(.*?)", (.*),\n((?: +".*\n)+)'
    for section in (SOURCES / "Support/CompileOptions.def").read_text().split("\n// ## ")[1:]:
        title, _, text = section.partition("\n")
        found = re.findall(row, text)
        if len(found) != len(re.findall(r"^DTF_\w+\(", text, re.M)):
            sys.exit(f"under '{title}', a row of CompileOptions.def is not laid out as the others")
        rows = [describe_option(*each) for each in found if "Internal" not in each[3]]
        page += f"\n## {title}\n\n" + table(["Option", "Flag of", "Pipeline", "Meaning"], rows)
    return page


def passes_page() -> str:
    page = f"""# The passes

{NOTICE} `dtf-opt` runs each pass alone, or
[in pipelines](tools.md#dtf-opt), and [Design](design.md) gives their order. A pass that is run too early fails, and names the pass that it needs first.
"""
    phases = ["Transforms", "Conversion", "Target"]
    for source in (
        path
        for phase in phases
        for path in sorted(SOURCES.glob(f"{phase}/**/Passes.td"), key=lambda path: len(path.parts))
    ):
        records = records_in(source)
        page += f"\n## {source.parent.relative_to(SOURCES)}\n"
        page += "".join(describe_pass(records, each) for each in instances(records, "PassBase"))
    return page


def tensorflow_page() -> str:
    twins = [f"Ref{op}" for op in CONTROL_FLOW]
    families = {"Structure": ["Placeholder", "PlaceholderV2", *CONTROL_FLOW, *twins]}
    return page_with_ops("TensorFlow", families)


def page_with_ops(front_end: str, families: dict[str, list[str]]) -> str:
    folder = ROOT / f"lib/Import/{front_end}/Ops"
    for source in sorted(folder.rglob("*.cpp")):
        lists = re.findall(r'(?:table\.add\(|\(table,)\s*((?:"[^"]*"\s*)+)', source.read_text())
        family = families.setdefault(source.relative_to(folder).parts[0].removesuffix(".cpp"), [])
        family += " ".join(lists).replace('"', " ").split()
    rows = [[family, " ".join(sorted(ops))] for family, ops in families.items() if ops]
    old = (ROOT / f"docs/{front_end.lower()}.md").read_text()
    return re.sub(r"\| Family \| Ops \|\n(\|.*\n)*", table(["Family", "Ops"], rows), old)


def main() -> int:
    pages = {"dialect": dialect_page(), "passes": passes_page(), "tensorflow": tensorflow_page()}
    pages |= {"options": options_page(), "onnx": page_with_ops("Onnx", {})}
    for name, text in pages.items():
        page = ROOT / f"docs/{name}.md"
        if "--check" not in sys.argv:
            page.write_text(text)
        elif page.read_text() != text:
            sys.exit(f"{page} is out of date; run python3 scripts/write_references.py")
    return 0


if __name__ == "__main__":
    sys.exit(main())
