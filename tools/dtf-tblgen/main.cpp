// Generates both sides of the contract between the compiler and the runtime, from the instructions
// that the dialect's .td files declare. Only the build and the tests run it.

#include "Contract.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TableGen/TableGenBackend.h"

using namespace llvm;

namespace dtf::tblgen {
namespace {

void emitEnum(const Record *info, raw_ostream &out) {
  std::vector<std::string> cases, tests;
  for (const Record *each : info->getValueAsListOfDefs("enumerants")) {
    std::string number = std::to_string(each->getValueAsInt("value"));
    cases.push_back(each->getValueAsString("symbol").str() + " = " + number);
    tests.push_back("number == " + number);
  }
  out << formatv("enum class {0} : uint8_t {{ {1} };\n"
                 "constexpr bool hasCase({0}, int64_t number) {{ return {2}; }\n\n",
                 info->getValueAsString("className"), join(cases, ", "), join(tests, " || "));
}

void emitStruct(const Attributes &attributes, const std::string &members, raw_ostream &out) {
  out << "struct " << attributes.cppName << (attributes.bases.empty() ? "" : " : ")
      << join(attributes.bases, ", ") << " {\n"
      << members;
  for (const Field &field : attributes.fields)
    out << formatv("  {0} {1} = {2};\n", field.cppType, field.cppName,
                   field.fallback.value_or("{}"));
  out << "  static void forEachField(auto &self, auto &visitor) {\n";
  for (const std::string &base : attributes.bases)
    out << "    " << base << "::forEachField(self, visitor);\n";
  for (const Field &field : attributes.fields)
    out << formatv("    visitor.{0}(\"{1}\", self.{2}{3});\n",
                   field.fallback ? "optional" : "required", field.name, field.cppName,
                   field.fallback ? ", " + *field.fallback : "");
  out << "  }\n};\n\n";
}

std::string nameMember(const std::string &name) {
  return "  static constexpr std::string_view kName = \"" + name + "\";\n";
}

void emitDeclarations(const RecordKeeper &records, raw_ostream &out) {
  emitSourceFileHeader("The attributes of instructions", out, records);
  Contract contract(records);
  for (const Record *info : contract.enums)
    emitEnum(info, out);
  for (const Attributes &settings : contract.sharedSettings)
    emitStruct(settings, "", out);
  std::string onCpu, onGpu;
  for (const Instruction &instruction : contract.instructions) {
    std::string traits =
        formatv("  Traits traits() const {{\n    using enum StateEffect;\n"
                "    return {{{0}, {1}, {2}, {3}};\n  }\n",
                instruction.effect, instruction.waits, instruction.relays, instruction.numBlocks);
    emitStruct(instruction.common, nameMember(instruction.name) + traits, out);
    if (instruction.isOnCpu)
      onCpu += " \\\n  X(" + instruction.common.cppName + ")";
    if (!instruction.onGpu)
      continue;
    traits = "  Traits traits() const { return " + instruction.common.cppName +
             "::traits().onGpu(); }\n";
    emitStruct(*instruction.onGpu, nameMember("gpu." + instruction.name) + traits, out);
    onGpu += " \\\n  X(" + instruction.onGpu->cppName + ")";
  }
  out << "#define DTF_CPU_INSTRUCTIONS(X)" << onCpu << "\n\n";
  out << "#define DTF_GPU_INSTRUCTIONS(X)" << onGpu << "\n";
}

void emitWriters(const RecordKeeper &records, raw_ostream &out) {
  emitSourceFileHeader("From ops to instructions", out, records);
  std::string table;
  for (const Instruction &instruction : Contract(records).instructions) {
    const Attributes &attributes = instruction.common;
    out << formatv(
        "static void write{0}(::mlir::Operation *source, proto::Instruction &encoded) {{\n"
        "  [[maybe_unused]] auto op = ::llvm::cast<{1}>(source);\n"
        "  instr::{0} attributes;\n",
        attributes.cppName, instruction.opClass);
    for (const Field &field : attributes.fields)
      if (!field.value.empty())
        out << formatv("  convert({0}, attributes.{1});\n", field.value, field.cppName);
    out << "  instr::write(attributes, encoded);\n}\n\n";
    table += formatv("      {{::mlir::TypeID::get<{0}>(), {{write{1}, {2}, {3}}},\n",
                     instruction.opClass, attributes.cppName, instruction.isOnCpu,
                     instruction.onGpu ? "instr::" + instruction.onGpu->cppName + "::kName" : "{}");
  }
  out << "static OpWriters allWriters() {\n  return {\n" << table << "  };\n}\n";
}

/// A line for each instruction, and one for each of its attributes.
void emitList(const RecordKeeper &records, raw_ostream &out) {
  Contract contract(records);
  auto list = [&](const std::string &name, const Attributes &attributes) {
    for (const Field &field : attributes.fields)
      out << formatv("{0} {1} {2} {3}\n", name, field.name,
                     field.fallback ? "optional" : "required", field.cppType);
  };
  for (const Instruction &instruction : contract.instructions) {
    if (instruction.isOnCpu) {
      out << instruction.name << "\n";
      list(instruction.name, instruction.common);
    }
    if (!instruction.onGpu)
      continue;
    std::string name = "gpu." + instruction.name;
    out << name << "\n";
    list(name, instruction.common);
    list(name, *instruction.onGpu);
    for (const Attributes &shared : contract.sharedSettings)
      if (is_contained(instruction.onGpu->bases, shared.cppName))
        list(name, shared);
  }
}

} // namespace
} // namespace dtf::tblgen

int main(int argc, char **argv) {
  using namespace dtf::tblgen;
  using TableGen::Emitter::Opt;
  Opt declarations("gen-instruction-decls", emitDeclarations, "The structs, for both sides");
  Opt writers("gen-instruction-writers", emitWriters, "The compiler's code that fills them");
  Opt list("list-instructions", emitList, "The instructions and their attributes, as text");
  cl::ParseCommandLineOptions(argc, argv);
  return TableGenMain(argv[0], MultiFileTableGenMainFn());
}
