#include "Contract.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/TableGen/Error.h"

using namespace llvm;

namespace dtf::tblgen {
namespace {

using Argument = std::pair<StringRef, const Record *>;

std::vector<Argument> argumentsOf(const Record *owner, StringRef field) {
  const DagInit *dag = owner->getValueAsDag(field);
  std::vector<Argument> arguments;
  for (unsigned i = 0; i < dag->getNumArgs(); ++i) {
    const auto *given = dyn_cast<DefInit>(dag->getArg(i));
    if (!given)
      PrintFatalError(owner, "argument " + Twine(i) + " of '" + field + "' is not a record");
    const Record *record = given->getDef();
    arguments.emplace_back(dag->getArgNameStr(i), record->isSubClassOf("OpVariable")
                                                      ? record->getValueAsDef("constraint")
                                                      : record);
  }
  return arguments;
}

/// In the order of the source, since anonymous records' names say nothing.
std::vector<const Record *> instancesOf(const RecordKeeper &records, StringRef kind) {
  std::vector<const Record *> found = records.getAllDerivedDefinitions(kind).vec();
  sort(found, LessRecordByID());
  return found;
}

bool hasTrait(const Record *owner, function_ref<bool(const Record *)> matches) {
  return any_of(owner->getValueAsListOfDefs("traits"), [&](const Record *trait) {
    return trait->isSubClassOf("TraitList") ? hasTrait(trait, matches) : matches(trait);
  });
}

bool isWriteEffect(const Record *trait) {
  return trait->isSubClassOf("SideEffectsTraitBase") &&
         any_of(trait->getValueAsListOfDefs("effects"),
                [](const Record *effect) { return effect->isSubClassOf("MemWrite"); });
}

class Parser {
public:
  Parser(const RecordKeeper &records, Contract &contract) : records(records), contract(contract) {
    for (const Record *field : instancesOf(records, "Dtf_Field"))
      cppTypes[field->getValueAsDef("source")] = field->getValueAsString("cppType");
  }

  void parse() {
    for (const Record *shared : instancesOf(records, "Dtf_GpuSettings"))
      contract.sharedSettings.push_back(settingsOf(shared, shared->getValueAsString("cppName")));
    for (const Record *declared : instancesOf(records, "Dtf_Instruction"))
      addForCpu(declared);
    for (const Record *declared : instancesOf(records, "Dtf_GpuInstruction"))
      addForGpu(declared);
    for (auto &[op, instruction] : byOp)
      contract.instructions.push_back(std::move(instruction));
  }

private:
  /// Empty if an instruction cannot hold it.
  std::string cppTypeOf(const Record *attribute) {
    for (; attribute && attribute->isSubClassOf("Attr");
         attribute = attribute->getValueAsOptionalDef("baseAttr")) {
      if (auto known = cppTypes.find(attribute); known != cppTypes.end())
        return known->second.str();
      if (attribute->isSubClassOf("IntEnumAttr")) {
        if (!is_contained(contract.enums, attribute))
          contract.enums.push_back(attribute);
        return attribute->getValueAsString("className").str();
      }
    }
    return "";
  }

  Field fieldOf(const Record *declared, StringRef name, const Record *attribute, StringRef value) {
    Field field{name.str(), convertToCamelFromSnakeCase(name), cppTypeOf(attribute), std::nullopt,
                value.str()};
    if (field.cppType.empty())
      PrintFatalError(declared, "an instruction cannot hold the attribute '" + name +
                                    "'; list it in 'omitted', or give its kind a Dtf_Field");
    StringRef fallback = attribute->getValueAsOptionalString("defaultValue").value_or("");
    if (!fallback.empty()) {
      field.fallback = fallback.str();
    } else if (attribute->getValueAsBit("isOptional")) {
      field.cppType = "std::optional<" + field.cppType + ">";
      field.fallback = "std::nullopt";
    } else if (field.cppType == "std::vector<std::string>") {
      // A list without strings is not stored.
      field.fallback = "{}";
    }
    return field;
  }

  Attributes settingsOf(const Record *declared, const Twine &cppName) {
    Attributes settings{cppName.str()};
    for (auto [name, given] : argumentsOf(declared, "gpuSettings")) {
      if (given->isSubClassOf("Dtf_GpuSettings"))
        settings.bases.push_back(given->getValueAsString("cppName").str());
      else
        settings.fields.push_back(fieldOf(declared, name, given, ""));
    }
    return settings;
  }

  Instruction describe(const Record *declared, ArrayRef<StringRef> omitted) {
    const Record *op = declared->getValueAsDef("source");
    StringRef opClass = op->getName().split('_').second;
    const Record *waiting = records.getDef("Dtf_Waiting");
    if (!waiting)
      PrintFatalError("the trait Dtf_Waiting is not defined");
    Instruction instruction{
        .name = op->getValueAsString("opName").str(),
        .opClass = (op->getValueAsString("cppNamespace") + "::" + opClass).str(),
        .common = {opClass.drop_back(2).str()},
        .waits = hasTrait(op, [&](const Record *trait) { return trait == waiting; }),
        .numBlocks = op->getValueAsDag("regions")->getNumArgs()};
    for (auto [name, given] : argumentsOf(op, "arguments"))
      if (!given->isSubClassOf("TypeConstraint") && !is_contained(omitted, name))
        instruction.common.fields.push_back(fieldOf(
            declared, name, given, "op.get" + convertToCamelFromSnakeCase(name, true) + "()"));
    StringRef effect =
        declared->getValue("stateEffect") ? declared->getValueAsString("stateEffect") : "";
    if (!effect.empty())
      instruction.effect = effect.str();
    else if (hasTrait(op, isWriteEffect))
      PrintFatalError(declared, "'" + instruction.name +
                                    "' writes memory, so its Dtf_Instruction needs an 'effect'");
    return instruction;
  }

  void addForCpu(const Record *declared) {
    Instruction instruction = describe(declared, declared->getValueAsListOfStrings("omitted"));
    instruction.isOnCpu = true;
    instruction.relays = declared->getValueAsBit("relays");
    for (auto [name, derived] : argumentsOf(declared, "derivedAttributes"))
      instruction.common.fields.push_back(fieldOf(declared, name, derived->getValueAsDef("type"),
                                                  derived->getValueAsString("value")));
    if (!byOp.try_emplace(declared->getValueAsDef("source"), instruction).second)
      PrintFatalError(declared, "'" + instruction.name + "' has a Dtf_Instruction already");
  }

  void addForGpu(const Record *declared) {
    const Record *op = declared->getValueAsDef("source");
    if (!byOp.contains(op))
      byOp.try_emplace(op, describe(declared, {}));
    Instruction &instruction = byOp[op];
    if (instruction.onGpu)
      PrintFatalError(declared, "'" + instruction.name + "' has a Dtf_GpuInstruction already");
    Attributes settings = settingsOf(declared, "Gpu" + instruction.common.cppName);
    settings.bases.insert(settings.bases.begin(), instruction.common.cppName);
    instruction.onGpu = std::move(settings);
  }

  const RecordKeeper &records;
  Contract &contract;
  DenseMap<const Record *, StringRef> cppTypes;
  MapVector<const Record *, Instruction> byOp;
};

} // namespace

Contract::Contract(const RecordKeeper &records) { Parser(records, *this).parse(); }

} // namespace dtf::tblgen
