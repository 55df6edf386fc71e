#include "dtf-c/Graph.h"

#include "GraphBuilder.h"

#include "dtf/Formats/CInterface.h"

using namespace dtf;

struct dtf_graph {
  GraphBuilder builder;
  std::string text, error;
};

/// A failure names what was being added.
template <typename Work>
static int add(dtf_graph *graph, const char *name, Work work) {
  return runForC(graph->error, [&] { return work(graph->builder).within("'", name, "'"); });
}

dtf_graph *dtf_graph_create() { return createForC<dtf_graph>(); }

void dtf_graph_destroy(dtf_graph *graph) { delete graph; }

const char *dtf_graph_error(const dtf_graph *graph) { return graph->error.c_str(); }

int dtf_graph_entry(dtf_graph *graph, const char *name) {
  return add(graph, name, [&](GraphBuilder &builder) { return builder.beginEntry(name); });
}

int dtf_graph_feed(dtf_graph *graph, const char *name, const char *type) {
  return add(graph, name, [&](GraphBuilder &builder) { return builder.addFeed(name, type); });
}

int dtf_graph_constant(dtf_graph *graph, const char *name, const dtf_tensor *value) {
  return add(graph, name, [&](GraphBuilder &builder) -> Status {
    DTF_ASSIGN(Tensor tensor, copyFromC(*value));
    return builder.addConstant(name, tensor);
  });
}

int dtf_graph_op(dtf_graph *graph, const char *name, const char *op, const char *inputs,
                 const char *attributes, const char *types, const char *device) {
  return add(graph, name, [&](GraphBuilder &builder) {
    return builder.addOp(name, {op, inputs, attributes, types, device});
  });
}

int dtf_graph_fetch(dtf_graph *graph, const char *name) {
  return add(graph, name, [&](GraphBuilder &builder) { return builder.addFetch(name); });
}

const char *dtf_graph_text(dtf_graph *graph, size_t *size) {
  int code = runForC(graph->error, [&] {
    graph->text = graph->builder.text();
    return Status();
  });
  if (size)
    *size = code == DTF_OK ? graph->text.size() : 0;
  return code == DTF_OK ? graph->text.c_str() : nullptr;
}
