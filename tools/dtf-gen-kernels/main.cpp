// Writes the matmul kernels that the runtime is linked with. Only the build runs it.

#include "dtf/Support/Files.h"
#include "dtf/Support/Flags.h"
#include "dtf/Target/NativeCode.h"

int main(int argc, char **argv) {
  dtf::Flags flags("dtf-gen-kernels", "dtf-gen-kernels FILE.o", "");
  std::string path;
  if (std::optional<int> status = flags.parse(argc, argv, path))
    return *status;
  mlir::MLIRContext context;
  dtf::Result<std::string> object = dtf::generateMatmulKernels(context);
  return flags.finish(object.ok() ? dtf::writeFile(path, *object) : object.status());
}
