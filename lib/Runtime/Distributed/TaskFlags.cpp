#include "dtf/Runtime/TaskFlags.h"

#include "dtf/Support/CacheFolder.h"

namespace dtf {

void addLinkFlags(Flags &flags, LinkOptions &links) {
  flags.add("--tls=FOLDER", "Talks only to those who have these. So does DTF_TLS.",
            links.tlsFolder);
  flags.add("--insecure", "Trusts other users and hosts without TLS. So does DTF_INSECURE=1.",
            links.insecure);
  flags.add("--transport=auto|grpc", "With auto, tasks on one host share memory.",
            [&links](const std::string &name) {
              if (name != "auto" && name != "grpc")
                return invalidArgument("expected auto or grpc, but got '", name, "'");
              links.sharesMemory = name == "auto";
              return Status();
            });
}

static Flags::Handler addressInto(std::string &target) {
  return [&target](const std::string &text) -> Status {
    DTF_ASSIGN(target, parseAddress(text));
    return {};
  };
}

void addTaskFlags(Flags &flags, TaskOptions &task) {
  constexpr int64_t maxThreads = 4096;
  flags.add("--listen=HOST:PORT", "Listens here instead of on the task's address.",
            addressInto(task.listenAddress));
  flags.add("--plain-listen=HOST:PORT", "Also listens on this loopback address, without TLS.",
            addressInto(task.plainAddress));
  addLinkFlags(flags, task.links);
  flags.addInteger(
      "--inter-op-threads=N", "How many kernels may run at once; 0 is one for each usable core.", 0,
      maxThreads, [&task](int64_t count) { task.threads.interOp = static_cast<int>(count); });
  flags.addInteger("--intra-op-threads=N", "How many threads one kernel may use; 0 likewise.", 0,
                   maxThreads,
                   [&task](int64_t count) { task.threads.intraOp = static_cast<int>(count); });
  flags.add("--instruction-set=SET", "The most that kernels use: " + instructionSetChoices() + ".",
            [&task](const std::string &name) -> Status {
              DTF_ASSIGN(InstructionSet set, parseInstructionSet(name));
              DTF_TRY(checkHostRuns(set));
              task.instructionSet = set;
              return {};
            });
  if (std::filesystem::path caches = defaultCacheFolder(); !caches.empty())
    task.weightsCache.folder = caches / "weights";
  flags.add("--weights-cache=FOLDER", "Keeps the weights that are sent here; empty for nowhere.",
            task.weightsCache.folder);
  flags.add("--weights-cache-limit=BYTES", "The most that this folder holds; by default 16G.",
            [&task](const std::string &text) -> Status {
              DTF_ASSIGN(task.weightsCache.maxBytes, parseByteCount(text));
              return {};
            });
  flags.add("--gpu-memory-limit=BYTES", "The most that a task takes on each GPU, as in 8G.",
            [&task](const std::string &text) -> Status {
              DTF_ASSIGN(task.gpus.memoryLimit, parseByteCount(text));
              return {};
            });
  flags.add("--cudnn", "With =false, a GPU's convolutions do without cuDNN.", task.gpus.usesCudnn);
}

std::vector<std::pair<std::string, std::string>> settingsOf(const LinkOptions &links) {
  return {{"tls", links.tlsFolder},
          {"transport", links.sharesMemory ? "auto" : "grpc"},
          {"insecure", strCat(links.insecure)}};
}

std::vector<std::pair<std::string, std::string>> settingsOf(const TaskOptions &task) {
  auto all = settingsOf(task.links);
  all.insert(all.end(), {{"gpu-memory-limit", strCat(task.gpus.memoryLimit)},
                         {"cudnn", strCat(task.gpus.usesCudnn)},
                         {"weights-cache", task.weightsCache.folder},
                         {"weights-cache-limit", strCat(task.weightsCache.maxBytes)},
                         {"instruction-set", strCat(nameOf(task.instructionSet))},
                         {"inter-op-threads", strCat(task.threads.interOp)},
                         {"intra-op-threads", strCat(task.threads.intraOp)}});
  return all;
}

} // namespace dtf
