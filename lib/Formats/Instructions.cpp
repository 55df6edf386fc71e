#include "dtf/Formats/Instructions.h"

#include "dtf/program.pb.h"

#include <algorithm>
#include <bit>
#include <map>

namespace dtf::instr {

static constexpr std::string_view kRemedy = "; the program needs a later release of dtf";

bool Reader::find(const char *name, bool isRequired) {
  auto entry = encoded.attributes().find(name);
  if (entry != encoded.attributes().end()) {
    found.push_back(name);
    current = &entry->second;
    return true;
  }
  if (isRequired && failure.ok())
    failure = Status(StatusCode::DataLoss, "the instruction '", encoded.op(),
                     "' lacks its attribute '", name, "'");
  return false;
}

bool Reader::expect(bool holds, std::string_view what) {
  if (holds || !failure.ok())
    return holds;
  std::vector<std::string> items;
  for (int64_t number : current->ints())
    items.push_back(strCat(number));
  for (const std::string &text : current->strings())
    items.push_back(strCat("\"", text, "\""));
  failure = Status(StatusCode::DataLoss, "the attribute '", found.back(), "' of the instruction '",
                   encoded.op(), "' must be ", what, ", but is [", strJoin(items, ", ", 12), "]");
  return false;
}

static bool isOneNumber(const proto::Attribute &attribute) {
  return attribute.ints_size() == 1 && attribute.strings().empty();
}

void Reader::take(bool &field) {
  if (expect(isOneNumber(*current) && (current->ints(0) == 0 || current->ints(0) == 1), "0 or 1"))
    field = current->ints(0) == 1;
}

void Reader::take(int64_t &field) {
  if (expect(isOneNumber(*current), "one integer"))
    field = current->ints(0);
}

void Reader::take(double &field) {
  if (expect(isOneNumber(*current), "the bits of one f64"))
    field = std::bit_cast<double>(current->ints(0));
}

void Reader::take(Shape &field) {
  if (expect(current->strings().empty(), "integers"))
    field.assign(current->ints().begin(), current->ints().end());
}

void Reader::take(std::string &field) {
  if (expect(current->strings_size() == 1 && current->ints().empty(), "one string"))
    field = current->strings(0);
}

void Reader::take(std::vector<std::string> &field) {
  if (expect(current->ints().empty(), "strings"))
    field.assign(current->strings().begin(), current->strings().end());
}

void Reader::take(Window &field) {
  Shape numbers;
  take(numbers);
  if (Result<Window> window = Window::decode(numbers); expect(window.ok(), "a possible window"))
    field = *window;
}

std::vector<std::string> Reader::undeclaredNames() const {
  std::vector<std::string> names;
  if (found.size() == encoded.attributes().size())
    return names;
  for (const auto &entry : encoded.attributes())
    if (std::ranges::none_of(found, [&](const char *name) { return entry.first == name; }))
      names.push_back(entry.first);
  std::ranges::sort(names);
  return names;
}

Status Reader::finish(const Traits &traits) const {
  if (std::vector<std::string> names = undeclaredNames(); !names.empty())
    return Status(StatusCode::FailedPrecondition, "the instruction '", encoded.op(),
                  "' has the unknown attribute '", names.front(), "'", kRemedy);
  if (failure.ok() && encoded.blocks_size() != traits.numBlocks)
    return Status(StatusCode::DataLoss, "the instruction '", encoded.op(), "' must have ",
                  int{traits.numBlocks}, " blocks, but has ", encoded.blocks_size());
  return failure;
}

Writer::Writer(proto::Instruction &encoded, std::string_view op) : encoded(encoded) {
  encoded.set_op(std::string(op));
  encoded.clear_attributes();
}

void Writer::put(const char *name, bool field) { put(name, static_cast<int64_t>(field)); }
void Writer::put(const char *name, double field) { put(name, std::bit_cast<int64_t>(field)); }
void Writer::put(const char *name, const Window &field) { put(name, field.encode()); }

void Writer::put(const char *name, int64_t field) {
  (*encoded.mutable_attributes())[name].add_ints(field);
}

void Writer::put(const char *name, const Shape &field) {
  (*encoded.mutable_attributes())[name].mutable_ints()->Add(field.begin(), field.end());
}

void Writer::put(const char *name, const std::string &field) {
  (*encoded.mutable_attributes())[name].add_strings(field);
}

void Writer::put(const char *name, const std::vector<std::string> &field) {
  for (const std::string &text : field)
    put(name, text);
}

template <typename T>
static Traits readAs(Reader &reader) {
  T attributes;
  T::forEachField(attributes, reader);
  return attributes.traits();
}

/// Nothing if the instruction is unknown.
static std::optional<Traits> readAny(const proto::Instruction &encoded, Reader &reader) {
#define DTF_ENTRY(Name) {Name::kName, readAs<Name>},
  static const std::map<std::string_view, Traits (*)(Reader &)> table{
      DTF_CPU_INSTRUCTIONS(DTF_ENTRY) DTF_GPU_INSTRUCTIONS(DTF_ENTRY)};
#undef DTF_ENTRY
  auto entry = table.find(encoded.op());
  return entry == table.end() ? std::nullopt : std::optional(entry->second(reader));
}

Status refuseUnknown(const proto::Instruction &encoded) {
  return Status(StatusCode::FailedPrecondition, "this runtime has no instruction '", encoded.op(),
                "'", kRemedy);
}

Result<Traits> inspect(const proto::Instruction &encoded) {
  Reader reader(encoded);
  std::optional<Traits> traits = readAny(encoded, reader);
  if (!traits)
    return refuseUnknown(encoded);
  DTF_TRY(reader.finish(*traits));
  return *traits;
}

static void dropUndeclaredAttributes(proto::Block &block) {
  for (proto::Instruction &instruction : *block.mutable_instructions()) {
    if (Reader reader(instruction); readAny(instruction, reader))
      for (const std::string &name : reader.undeclaredNames())
        instruction.mutable_attributes()->erase(name);
    for (proto::Block &nested : *instruction.mutable_blocks())
      dropUndeclaredAttributes(nested);
  }
}

void dropUndeclaredAttributes(proto::Bundle &bundle) {
  for (proto::Entry &entry : *bundle.mutable_entries())
    for (proto::TaskProgram &task : *entry.mutable_tasks())
      for (proto::Partition &partition : *task.mutable_partitions())
        dropUndeclaredAttributes(*partition.mutable_body());
}

} // namespace dtf::instr

dtf::StateEffect dtf::stateEffectOf(const proto::Instruction &instruction) {
  Result<instr::Traits> traits = instr::inspect(instruction);
  return traits.ok() ? traits->effect : StateEffect::None;
}
