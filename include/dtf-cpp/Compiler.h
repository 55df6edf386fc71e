// dtf-c/Compiler.h and dtf-c/Graph.h say what each call does. Link DTF::Compiler.

#ifndef DTF_CPP_COMPILER_H
#define DTF_CPP_COMPILER_H

#include "dtf-c/Compiler.h"
#include "dtf-c/Graph.h"
#include "dtf-cpp/Base.h"

#include <exception>
#include <functional>
#include <string_view>

namespace dtf::embed {

/// Each call that adds a value returns its name.
class Graph : public Handle<dtf_graph, dtf_graph_destroy, dtf_graph_error> {
public:
  struct Details {
    std::string attributes{}, types{}, device{};
  };

  Graph() : Handle(dtf_graph_create()) {}

  void entry(const std::string &name) { check(dtf_graph_entry(get(), name.c_str())); }
  std::string feed(std::string name, const std::string &type) {
    check(dtf_graph_feed(get(), name.c_str(), type.c_str()));
    return name;
  }
  std::string constant(std::string name, const TensorView &value) {
    dtf_tensor view = value.forC();
    check(dtf_graph_constant(get(), name.c_str(), &view));
    return name;
  }
  std::string op(std::string name, const std::string &kind, const std::string &inputs) {
    return op(std::move(name), kind, inputs, Details());
  }
  std::string op(std::string name, const std::string &kind, const std::string &inputs,
                 const Details &details) {
    check(dtf_graph_op(get(), name.c_str(), kind.c_str(), inputs.c_str(),
                       details.attributes.c_str(), details.types.c_str(), details.device.c_str()));
    return name;
  }
  void fetch(const std::string &name) { check(dtf_graph_fetch(get(), name.c_str())); }

  std::string text() {
    const char *printed = dtf_graph_text(get(), nullptr);
    check(printed ? DTF_OK : DTF_RESOURCE_EXHAUSTED);
    return printed;
  }
};

class Compiler : public Handle<dtf_compilation, dtf_compilation_destroy, dtf_compilation_error> {
public:
  explicit Compiler(const Options &options = {}) : Handle(dtf_compilation_create()) {
    set(options);
  }

  void set(const Options &options) { apply(dtf_compilation_set, options); }

  /// Returns the bundle. What a callback throws comes out of here.
  std::string compile(std::string_view program, const std::string &path = "program") {
    return run(program.empty() ? "" : program.data(), program.size(), path);
  }
  /// As `compile`, but it never holds all of a binary model in memory.
  std::string compileFile(const std::string &path) { return run(nullptr, 0, path); }

  /// Empty if the last call gave none of that name.
  std::string output(const std::string &name) const {
    size_t size = 0;
    const char *bytes = dtf_compilation_output(get(), name.c_str(), &size);
    return bytes ? std::string(bytes, size) : std::string();
  }

  /// Returns a device for what the node's request leaves open, or an empty string.
  std::function<std::string(const dtf_node &)> place;
  std::function<void(const dtf_diagnostic &)> onDiagnostic;

private:
  std::string run(const char *program, size_t size, const std::string &path) {
    dtf_compilation_on_place(get(), place ? callPlace : nullptr, this);
    dtf_compilation_on_diagnostic(get(), onDiagnostic ? callOnDiagnostic : nullptr, this);
    int code = dtf_compile(get(), program, size, path.c_str());
    dtf_compilation_on_diagnostic(get(), nullptr, nullptr);
    dtf_compilation_on_place(get(), nullptr, nullptr);
    if (thrown)
      std::rethrow_exception(std::exchange(thrown, nullptr));
    check(code);
    return output("bundle");
  }

  /// No exception may pass through C.
  template <typename Work>
  void guard(Work work) {
    try {
      if (!thrown)
        work();
    } catch (...) {
      thrown = std::current_exception();
    }
  }
  static const char *callPlace(void *user, const dtf_node *node) {
    auto &self = *static_cast<Compiler *>(user);
    self.guard([&] { self.device = self.place(*node); });
    return self.device.c_str();
  }
  static void callOnDiagnostic(void *user, const dtf_diagnostic *diagnostic) {
    auto &self = *static_cast<Compiler *>(user);
    self.guard([&] { self.onDiagnostic(*diagnostic); });
  }

  std::string device;
  std::exception_ptr thrown;
};

} // namespace dtf::embed

#endif // DTF_CPP_COMPILER_H
