#include "Ptx.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace standin {

std::optional<Type> Type::parse(std::string_view name) {
  static const std::map<std::string_view, Type> types = {
      {"pred", {Bits, 1}},           {"b8", {Bits, 8}},       {"b16", {Bits, 16}},
      {"b32", {Bits, 32}},           {"b64", {Bits, 64}},     {"u8", {Unsigned, 8}},
      {"u16", {Unsigned, 16}},       {"u32", {Unsigned, 32}}, {"u64", {Unsigned, 64}},
      {"s8", {Signed, 8}},           {"s16", {Signed, 16}},   {"s32", {Signed, 32}},
      {"s64", {Signed, 64}},         {"f16", {Float, 16}},    {"f32", {Float, 32}},
      {"f64", {Float, 64}},          {"bf16", {BFloat, 16}},  {"f16x2", {Float, 16, true}},
      {"bf16x2", {BFloat, 16, true}}};
  auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

Opcode::Opcode(std::string_view text) {
  std::istringstream parts{std::string(text)};
  std::getline(parts, name, '.');
  for (std::string part; std::getline(parts, part, '.');) {
    if (std::optional<Type> type = Type::parse(part))
      types.push_back(*type);
    else
      modifiers.push_back(part);
  }
}

bool Opcode::take(std::string_view modifier) { return std::erase(modifiers, modifier) > 0; }

std::optional<int> Opcode::takeOneOf(std::initializer_list<std::string_view> choices) {
  for (const std::string_view &choice : choices)
    if (take(choice))
      return &choice - choices.begin();
  return std::nullopt;
}

namespace {

class Parser {
public:
  Parser(std::string_view text, Module &module, int device)
      : rest(text), module(module), device(device) {
    advance();
  }

  void parseModule() {
    while (!token.empty()) {
      if (accept(".version")) {
        module.version = static_cast<int>(std::lround(std::stod(next()) * 10));
      } else if (accept(".target")) {
        module.target = std::stoi(next().substr(strlen("sm_")));
      } else if (accept(".address_size")) {
        expect("64");
      } else if (accept(".global")) {
        parseGlobal();
      } else if (accept(".shared")) {
        Variable variable = parseVariable();
        moduleShared[variable.name] = variable;
        expect(";");
      } else if (accept(".entry")) {
        parseKernel();
      } else if (!accept(".visible") && !accept(".weak")) {
        fail("unknown directive ", token);
      }
    }
  }

private:
  struct Variable {
    std::string name;
    size_t bytes = 0, alignment = 1;
  };

  template <typename... Parts>
  [[noreturn]] void fail(const Parts &...parts) const {
    throw Fault(CUDA_ERROR_INVALID_PTX, "line ", line, " of the PTX: ", parts...);
  }

  void advance() {
    while (!rest.empty() && (std::isspace(rest.front()) || rest.starts_with("//"))) {
      line += rest.front() == '\n';
      rest.remove_prefix(rest.front() == '/' ? std::min(rest.find('\n'), rest.size()) : 1);
    }
    auto isInWord = [](char c) { return std::isalnum(c) || std::strchr("_.%$\"", c); };
    size_t length = std::ranges::find_if_not(rest, isInWord) - rest.begin();
    token = rest.substr(0, std::max<size_t>(length, 1));
    rest.remove_prefix(token.size());
  }

  std::string next() {
    std::string taken(token);
    if (taken.empty())
      fail("the text ends early");
    advance();
    return taken;
  }

  bool accept(std::string_view wanted) {
    if (token != wanted)
      return false;
    advance();
    return true;
  }

  void expect(std::string_view wanted) {
    if (!accept(wanted))
      fail("expected ", wanted, ", but found ", token);
  }

  uint64_t parseNumber() {
    bool isNegative = accept("-");
    std::string text = next();
    if (!std::isdigit(text[0]))
      fail("expected a number, but found ", text);
    bool isFloat = text.size() > 2 && std::strchr("fFdD", text[1]);
    uint64_t value =
        isFloat ? std::stoull(text.substr(2), nullptr, 16) : std::stoull(text, nullptr, 0);
    return isNegative ? -value : value;
  }

  Variable parseVariable() {
    Variable variable;
    while (token.starts_with('.')) {
      std::string word = next();
      if (word == ".align")
        variable.alignment = parseNumber();
      else if (std::optional<Type> type = Type::parse(word.substr(1)))
        variable.alignment = std::max<size_t>(variable.alignment, variable.bytes = type->bytes());
      else if (word != ".ptr" && word != ".global")
        fail("unknown attribute ", word);
    }
    variable.name = next();
    if (accept("[")) {
      variable.bytes *= parseNumber();
      expect("]");
    }
    return variable;
  }

  void parseGlobal() {
    Variable variable = parseVariable();
    Region region = allocate(device, variable.bytes);
    module.globals.push_back(globals[variable.name] = region.address);
    std::memset(region.data, 0, region.bytes);
    expect("=");
    expect("{");
    for (size_t i = 0; i < region.bytes && (i == 0 || accept(",")); ++i)
      region.data[i] = static_cast<std::byte>(parseNumber());
    expect("}");
    expect(";");
  }

  /// Returns its offset.
  size_t lay(const Variable &variable, uint64_t base, size_t &used) {
    size_t offset = (used + variable.alignment - 1) / variable.alignment * variable.alignment;
    used = offset + variable.bytes;
    scopes.front()[variable.name] = constant(base + offset);
    return offset;
  }

  void parseKernel() {
    std::string name = next();
    kernel = &module.kernels[name];
    kernel->name = name;
    scopes = {{{"%tid.x", ThreadX},
               {"%ntid.x", ThreadsX},
               {"%ctaid.x", BlockX},
               {"%ctaid.y", BlockY},
               {"%nctaid.x", BlocksX},
               {"%nctaid.y", BlocksY},
               {"_", Sink}}};
    labels.clear();
    branches.clear();
    expect("(");
    while (accept(".param")) {
      Variable parameter = parseVariable();
      kernel->parameters.emplace_back(lay(parameter, kParamBase, kernel->parameterBytes),
                                      parameter.bytes);
      accept(",");
    }
    expect(")");
    if (accept(".maxntid"))
      for (kernel->maxThreads = parseNumber(); accept(",");)
        kernel->maxThreads *= parseNumber();
    if (accept(".minnctapersm"))
      parseNumber();
    expect("{");
    parseScope();
    for (const auto &[position, label] : branches) {
      if (!labels.contains(label))
        fail("there is no label ", label);
      kernel->code[position].offset = labels[label];
    }
    kernel->code.push_back({.flow = Instruction::Return});
  }

  void parseScope() {
    scopes.emplace_back();
    while (!accept("}")) {
      if (accept("{")) {
        parseScope();
      } else if (accept(".reg")) {
        parseRegisters();
      } else if (token == ".shared" || token == ".local") {
        bool isShared = next() == ".shared";
        lay(parseVariable(), isShared ? kSharedBase : kLocalBase,
            isShared ? kernel->sharedBytes : kernel->localBytes);
        expect(";");
      } else if (accept(".pragma")) {
        next();
        expect(";");
      } else if (rest.starts_with(':')) {
        labels[next()] = std::ssize(kernel->code);
        expect(":");
      } else {
        parseInstruction();
      }
    }
    scopes.pop_back();
  }

  void parseRegisters() {
    next();
    do {
      std::string name = next();
      if (!accept("<")) {
        scopes.back()[name] = kernel->numRegisters++;
        continue;
      }
      for (uint64_t number = parseNumber(); number-- > 0;)
        scopes.back()[name + std::to_string(number)] = kernel->numRegisters++;
      expect(">");
    } while (accept(","));
    expect(";");
  }

  uint32_t constant(uint64_t value) {
    auto [entry, isNew] = kernel->constants.try_emplace(value, kernel->numRegisters);
    kernel->numRegisters += isNew;
    return entry->second;
  }

  uint32_t parseValue() {
    if (token == "-" || std::isdigit(token.front()))
      return constant(parseNumber());
    std::string name = next();
    if (auto shared = moduleShared.find(name); shared != moduleShared.end())
      if (!scopes.front().contains(name))
        lay(shared->second, kSharedBase, kernel->sharedBytes);
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
      if (auto found = scope->find(name); found != scope->end())
        return found->second;
    if (!globals.contains(name))
      fail("unknown name ", name);
    return constant(globals[name]);
  }

  /// Returns how many registers it names.
  size_t parseOperand(Instruction &instruction) {
    size_t before = instruction.operands.size();
    if (accept("[")) {
      instruction.operands.push_back(parseValue());
      if (accept("+"))
        (hasAddress ? instruction.sourceOffset : instruction.offset) =
            static_cast<int64_t>(parseNumber());
      hasAddress = true;
      expect("]");
    } else if (accept("{")) {
      do
        instruction.operands.push_back(parseValue());
      while (accept(","));
      expect("}");
    } else {
      do
        instruction.operands.push_back(parseValue());
      while (accept("|"));
    }
    return instruction.operands.size() - before;
  }

  void parseInstruction() {
    Instruction instruction{.line = line};
    hasAddress = false;
    if (accept("@")) {
      instruction.isGuardNegated = accept("!");
      instruction.guard = parseValue();
    }
    std::string text = next();
    Opcode opcode(text);
    if (opcode.name == "bra") {
      opcode.take("uni");
      instruction.flow = Instruction::Branch;
      branches.emplace_back(kernel->code.size(), next());
    } else if (opcode.name == "ret" || opcode.name == "exit") {
      instruction.flow = Instruction::Return;
    } else if (opcode.name == "bar" && opcode.take("sync")) {
      expect("0");
      instruction.flow = Instruction::Barrier;
    } else {
      if (token != ";")
        opcode.numFirst = opcode.numLast = parseOperand(instruction);
      while (accept(","))
        opcode.numLast = parseOperand(instruction);
      decode(opcode, instruction);
    }
    if (!opcode.modifiers.empty() || (instruction.flow == Instruction::Next && !instruction.run))
      fail("the stand-in does not know ", text);
    expect(";");
    kernel->code.push_back(std::move(instruction));
  }

  static void decode(Opcode &opcode, Instruction &instruction) {
    instruction.run = decodeTensorCores(opcode, instruction);
    if (opcode.types.empty() || instruction.run)
      return;
    instruction.resultType = opcode.types.front();
    instruction.type = opcode.types.back();
    for (auto *decoder : {decodeAccess, decodeFloat, decodeInteger})
      if (!instruction.run)
        instruction.run = decoder(opcode, instruction);
  }

  std::string_view rest, token;
  int line = 1;
  /// The instruction has had one already.
  bool hasAddress = false;
  Module &module;
  int device;
  std::map<std::string, uint64_t> globals;
  std::map<std::string, Variable> moduleShared;

  Kernel *kernel = nullptr;
  std::vector<std::map<std::string, uint32_t>> scopes;
  std::map<std::string, int64_t> labels;
  std::vector<std::pair<size_t, std::string>> branches;
};

} // namespace

Module::Module(std::string_view text, int device) {
  try {
    Parser(text, *this, device).parseModule();
  } catch (const std::logic_error &) {
    throw Fault(CUDA_ERROR_INVALID_PTX, "the PTX has a malformed number");
  }
}

Module::~Module() {
  for (uint64_t address : globals)
    release(false, address);
}

} // namespace standin
