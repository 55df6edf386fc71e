// The contract between the compiler and the runtime: a struct of attributes for each instruction,
// such as `instr::Scan` for `scan` and `instr::GpuScan` for `gpu.scan`. They are generated from the
// declarations that dtf/Dialect/InstructionBase.td explains.

#ifndef DTF_FORMATS_INSTRUCTIONS_H
#define DTF_FORMATS_INSTRUCTIONS_H

#include "dtf/Formats/InstructionTraits.h"
#include "dtf/Support/Window.h"

namespace dtf::proto {
class Attribute;
}

namespace dtf::instr {

#include "dtf/Formats/Instructions.h.inc"

/// Keeps the first failure, and goes on.
class Reader {
public:
  explicit Reader(const proto::Instruction &encoded) : encoded(encoded) {}

  void required(const char *name, auto &field) {
    if (find(name, /*isRequired=*/true))
      take(field);
  }
  /// A new struct has the fallback already.
  template <typename T>
  void optional(const char *name, T &field, const std::type_identity_t<T> &) {
    if (find(name, /*isRequired=*/false))
      take(field);
  }

  /// Those that the instruction has and nobody has asked for, in alphabetical order.
  std::vector<std::string> undeclaredNames() const;
  Status finish(const Traits &traits) const;

private:
  bool find(const char *name, bool isRequired);
  /// Returns `holds`.
  bool expect(bool holds, std::string_view what);

  void take(bool &field);
  void take(int64_t &field);
  void take(double &field);
  void take(Shape &field);
  void take(std::string &field);
  void take(std::vector<std::string> &field);
  void take(Window &field);
  template <typename T>
  void take(std::optional<T> &field) {
    take(field.emplace());
  }
  template <typename Enum>
    requires std::is_enum_v<Enum>
  void take(Enum &field) {
    int64_t number = 0;
    take(number);
    if (expect(hasCase(Enum(), number), "a choice that this release has"))
      field = static_cast<Enum>(number);
  }

  const proto::Instruction &encoded;
  absl::InlinedVector<const char *, 24> found;
  /// The last that was found.
  const proto::Attribute *current = nullptr;
  Status failure;
};

/// Leaves out what has its default, so that a program which does not use a new attribute still runs
/// on an earlier release.
class Writer {
public:
  /// Replaces the instruction's name and attributes.
  Writer(proto::Instruction &encoded, std::string_view op);

  void required(const char *name, const auto &field) { put(name, field); }
  template <typename T>
  void optional(const char *name, const T &field, const std::type_identity_t<T> &fallback) {
    if (field != fallback)
      put(name, field);
  }

private:
  void put(const char *name, bool field);
  void put(const char *name, int64_t field);
  void put(const char *name, double field);
  void put(const char *name, const Shape &field);
  void put(const char *name, const std::string &field);
  void put(const char *name, const std::vector<std::string> &field);
  void put(const char *name, const Window &field);
  template <typename T>
  void put(const char *name, const std::optional<T> &field) {
    put(name, *field);
  }
  template <typename Enum>
    requires std::is_enum_v<Enum>
  void put(const char *name, Enum field) {
    put(name, static_cast<int64_t>(field));
  }

  proto::Instruction &encoded;
};

/// Fills a new struct. An attribute that is unknown, missing or of the wrong type is refused by
/// name.
template <typename T>
Status read(const proto::Instruction &encoded, T &attributes) {
  Reader reader(encoded);
  T::forEachField(attributes, reader);
  return reader.finish(attributes.traits());
}

template <typename T>
void write(const T &attributes, proto::Instruction &encoded) {
  Writer writer(encoded, T::kName);
  T::forEachField(attributes, writer);
}

} // namespace dtf::instr

#endif // DTF_FORMATS_INSTRUCTIONS_H
