"""Rewrites what the manual takes from the sources. --check only compares.

docs/dialect.md and docs/passes.md come from the TableGen files, docs/options.md from
CompileOptions.def, and the lists in docs/tensorflow-ops.md and docs/onnx-ops.md from the importers'
converters.
"""

import re
import sys

from references.dialect import dialect_page
from references.sources import (
    NOTICE,
    ROOT,
    SOURCES,
    Record,
    flat,
    instances,
    prose,
    records_in,
    table,
    wrapped,
)

# The importer handles these itself, as it orders the graph. Each has a twin for references.
CONTROL_FLOW = ["Enter", "Exit", "Merge", "NextIteration", "Switch"]


def check_contract(each: Record) -> None:
    description = each["description"]
    example = re.search(r"Example: (test/\S+)", description)
    if not ("Requires:" in description and "Ensures:" in description and example):
        sys.exit(f"{each['argument']} must say what it requires and ensures, and name an example")
    if not (ROOT / example[1]).exists():
        sys.exit(f"{each['argument']} names the example {example[1]}, which does not exist")


def describe_pass(records: dict[str, Record], each: Record) -> str:
    check_contract(each)
    text = re.sub(r" (Requires|Ensures|Examples?):", r"\n- \1:", " " + flat(each["description"]))
    text = re.sub(r"test/[\w/-]+\.\w+", r"[\g<0>](../\g<0>)", text)
    for option in (records[x["def"]] for x in each["options"]):
        text += f"\n- Option `{option['argument']}`: {flat(option['description'])}"
    return f"\n### `--{each['argument']}`\n\n{each['summary']}.\n\n{prose(text)}"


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
    page = "# The compiler's options\n\n" + prose("""
This page lists all options of the compiler. `scripts/write_references.py` generates it from
[one table](../include/dtf/Support/CompileOptions.def).

The [libraries](embedding.md) take every option, in C, C++ and Python. An option without a value is a
switch, which takes `true` or `false`. The column "Flag of" names the tools that take the option as
`--NAME`. The tools work out the others from [flags of their own](tools.md), such as `--feed`,
`--cluster` and `--job_name`. The column "Pipeline" names the
[pipeline of `dtf-opt`](tools.md#dtf-opt) in which the option takes effect. Every option that is set
is part of [the cache's key](tools.md#the-cache).""")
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
    page = "# The passes\n\n" + prose(f"""
This page says what each of the compiler's passes requires of its input, and what it ensures of its
output. {NOTICE}

`dtf-opt` runs each pass alone, or [in pipelines](tools.md#dtf-opt). [Design](design.md) gives their
order, and follows one program through them. A pass that is run too early fails, and names the pass
that it needs first.""")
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
    return page_with_ops("TensorFlow", "tensorflow-ops", families)


def page_with_ops(front_end: str, page: str, families: dict[str, list[str]]) -> str:
    folder = ROOT / f"lib/Import/{front_end}/Ops"
    for source in sorted(folder.rglob("*.cpp")):
        lists = re.findall(r'(?:table\.add\(|\(table,)\s*((?:"[^"]*"\s*)+)', source.read_text())
        family = families.setdefault(source.relative_to(folder).parts[0].removesuffix(".cpp"), [])
        family += " ".join(lists).replace('"', " ").split()
    items = [
        wrapped(f"**{family}:** {', '.join(sorted(ops))}", "- ")
        for family, ops in families.items()
        if ops
    ]
    old = (ROOT / f"docs/{page}.md").read_text()
    return re.sub(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", "".join(items), old, flags=re.S)


def main() -> int:
    pages = {"dialect": dialect_page(), "passes": passes_page(), "options": options_page()}
    pages |= {
        "tensorflow-ops": tensorflow_page(),
        "onnx-ops": page_with_ops("Onnx", "onnx-ops", {}),
    }
    for name, text in pages.items():
        page = ROOT / f"docs/{name}.md"
        if "--check" not in sys.argv:
            page.write_text(text)
        elif page.read_text() != text:
            sys.exit(f"{page} is out of date; run python3 scripts/write_references.py")
    return 0


if __name__ == "__main__":
    sys.exit(main())
