#include "dtf-c/Mlir.h"

#include "dtf/Compiler/Pipelines.h"

#include <mutex>

void dtf_mlir_register_dialects(void *registry) {
  dtf::registerDialects(*static_cast<mlir::DialectRegistry *>(registry));
}

void dtf_mlir_register_passes() {
  static std::once_flag once;
  std::call_once(once, dtf::registerPassesAndPipelines);
}
