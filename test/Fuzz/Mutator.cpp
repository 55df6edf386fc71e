#include "Mutator.h"

#include <algorithm>
#include <array>
#include <random>

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

namespace {

bool isOneOf(const FieldDescriptor *field, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, field->name()) != names.end();
}

class Mutation {
public:
  Mutation(Message &root, const std::vector<std::string> &ops, std::minstd_rand &chance)
      : ops(ops), chance(chance) {
    collect(root);
  }

  void apply() {
    if (fields.empty())
      return;
    auto [owner, field] = pick(wiring.empty() || chance() % 2 == 0 ? fields : wiring);
    const Reflection &access = *owner->GetReflection();
    int index = -1;
    if (field->is_repeated()) {
      int count = access.FieldSize(*owner, field);
      index = static_cast<int>(chance() % count);
      if (chance() % 4 == 0) {
        access.SwapElements(owner, field, index, count - 1);
        return access.RemoveLast(owner, field);
      }
      index = chance() % 4 == 0 ? count : index;
    }
    change(*owner, field, index);
  }

private:
  template <typename Items>
  typename Items::value_type pick(const Items &items) {
    return items[chance() % items.size()];
  }

  void collect(Message &message) {
    const Reflection &access = *message.GetReflection();
    std::vector<const FieldDescriptor *> present;
    access.ListFields(message, &present);
    for (const FieldDescriptor *field : present) {
      bool isMessage = field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE;
      // Another name or key would only cut off what refers to it.
      const std::string &owner = message.GetDescriptor()->name();
      if (field->name() == "name" &&
          (owner == "NodeDef" || owner == "ValueInfo" || owner == "Tensor"))
        names.push_back(access.GetString(message, field));
      else if (!isOneOf(field, {"key", "ir_version"}) && (!isMessage || field->is_repeated()))
        fields.emplace_back(&message, field);
      if (isOneOf(field, {"op", "op_type", "input", "dim", "dims", "dim_value", "i", "ints"}))
        wiring.emplace_back(&message, field);
      if (isMessage && !field->is_repeated())
        collect(*access.MutableMessage(&message, field));
      for (int i = 0; isMessage && field->is_repeated() && i < access.FieldSize(message, field);
           ++i)
        collect(*access.MutableRepeatedMessage(&message, field, i));
    }
  }

  int64_t number() {
    static constexpr auto extremes =
        std::to_array<int64_t>({64, 65536, INT32_MAX, INT32_MIN, 1LL << 40, INT64_MAX, INT64_MIN});
    return chance() % 4 == 0 ? pick(extremes) : static_cast<int64_t>(chance() % 9) - 3;
  }

  std::string textFor(const FieldDescriptor *field, std::string text) {
    if (isOneOf(field, {"op", "op_type"}))
      return pick(ops);
    if (field->full_name() == "dtf.ox.Node.input" && !names.empty())
      return chance() % 8 == 0 ? "" : pick(names);
    if (field->name() == "input" && !names.empty())
      return (chance() % 8 == 0 ? "^" : "") + pick(names) + (chance() % 8 == 0 ? ":1" : "");
    size_t size = text.size();
    // The size of a tensor's contents must go on fitting its shape.
    bool keepsSize = isOneOf(field, {"tensor_content", "raw_data"});
    text.resize(size + (keepsSize && size > 0 ? 0 : 8));
    size_t changed = LLVMFuzzerMutate(text.data(), size, text.size());
    return keepsSize ? text : text.substr(0, changed);
  }

  /// An `index` of -1 is the field itself, and one past the end adds an element.
  void change(Message &owner, const FieldDescriptor *field, int index) {
    const Reflection &access = *owner.GetReflection();
    bool adds = index >= 0 && index == access.FieldSize(owner, field);
#define DTF_STORE(Type, value)                                                                     \
  (index < 0 ? access.Set##Type(&owner, field, value)                                              \
   : adds    ? access.Add##Type(&owner, field, value)                                              \
             : access.SetRepeated##Type(&owner, field, index, value))
    switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return DTF_STORE(Int32, static_cast<int32_t>(number()));
    case FieldDescriptor::CPPTYPE_INT64:
      return DTF_STORE(Int64, number());
    case FieldDescriptor::CPPTYPE_FLOAT:
      return DTF_STORE(Float, static_cast<float>(number()) / static_cast<float>(chance() % 3));
    case FieldDescriptor::CPPTYPE_BOOL:
      return DTF_STORE(Bool, chance() % 2 == 0);
    case FieldDescriptor::CPPTYPE_ENUM:
      return DTF_STORE(EnumValue, static_cast<int>(chance() % field->enum_type()->value_count()));
    case FieldDescriptor::CPPTYPE_STRING:
      return DTF_STORE(String,
                       textFor(field, index < 0 ? access.GetString(owner, field)
                                      : adds    ? ""
                                                : access.GetRepeatedString(owner, field, index)));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      if (!field->is_map()) {
        const Message &model = access.GetRepeatedMessage(owner, field, adds ? 0 : index);
        access.AddMessage(&owner, field)->CopyFrom(model);
      }
      return;
    default:
      return;
    }
#undef DTF_STORE
  }

  const std::vector<std::string> &ops;
  std::minstd_rand &chance;
  std::vector<std::pair<Message *, const FieldDescriptor *>> fields;
  /// Those of them that give a converter inputs which it does not expect.
  std::vector<std::pair<Message *, const FieldDescriptor *>> wiring;
  std::vector<std::string> names;
};

} // namespace

void mutate(Message &message, const std::vector<std::string> &ops, unsigned seed) {
  std::minstd_rand chance(seed);
  for (unsigned left = 1 + (chance() % 2); left > 0; --left)
    Mutation(message, ops, chance).apply();
}
