// Builds a graph, places it with a callback, and runs it on two tasks that this process serves.
//
//   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
//   build/embed-cpp localhost:2222 localhost:2223

#include <dtf-cpp/Compiler.h>
#include <dtf-cpp/Runtime.h>

#include <iostream>

using namespace dtf::embed;

static std::string buildLayer() {
  const float weights[] = {1, 0, 0, 1, 1, 1};
  Graph graph;
  graph.feed("x", "tensor<?x3xf32>");
  graph.constant("weights", TensorView(weights, {3, 2}));
  graph.op("product", "matmul", "x, weights");
  graph.op("total", "reduce", "product", {R"(reduction = "sum", axes = [0])"});
  graph.fetch("total");
  return graph.text();
}

static void runOn(const std::string &cluster) {
  Task ps({{"cluster", cluster}, {"task", "ps:0"}});
  Task worker({{"cluster", cluster}, {"task", "worker:0"}});
  Session session(worker);

  Compiler compiler(session.compilerOptions());
  compiler.place = [](const dtf_node &node) {
    return std::string_view(node.kind) == "dtf.matmul" ? "/job:ps" : "";
  };
  compiler.onDiagnostic = [](const dtf_diagnostic &said) { std::cerr << said.message << '\n'; };
  compiler.set({{"explain-node", "product"}, {"explain", "true"}});
  Entry layer(session, compiler.compile(buildLayer()));
  std::cout << compiler.output("explanation");

  const float x[] = {1, 2, 3, 4, 5, 6};
  float total[2];
  Run run(layer);
  run.feed("x", TensorView(x, {2, 3}));
  run.execute();
  run.fetchInto("total", total, 2);
  std::cout << "total = " << total[0] << ' ' << total[1] << '\n';
}

int main(int argc, char **argv) {
  if (argc != 3) {
    std::cerr << "usage: embed-cpp PS_ADDRESS WORKER_ADDRESS\n";
    return 2;
  }
  try {
    runOn(R"({"ps": [")" + std::string(argv[1]) + R"("], "worker": [")" + argv[2] + R"("]})");
  } catch (const Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
