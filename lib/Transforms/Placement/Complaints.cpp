#include "Complaints.h"

#include "dtf/Dialect/Diagnostics.h"

using namespace mlir;

namespace dtf::placement {

static constexpr size_t kMaxComplaints = 10;
static constexpr size_t kMaxNodes = 5;

Complaint &Complaints::about(const std::string &key, NodeOp node) {
  Complaint &complaint = complaints[key];
  complaint.nodes.push_back(node);
  return complaint;
}

static void emitOne(Complaint &complaint) {
  Location location = complaint.nodes.front().getLoc();
  InFlightDiagnostic diagnostic = complaint.isError ? emitError(location) : emitRemark(location);
  diagnostic << complaint.message;
  DiagnosticCause{.missesGpu = complaint.missesGpu}.attachTo(diagnostic);
  if (complaint.related)
    diagnostic.attachNote(complaint.related.getLoc()) << "the other request is here";
  for (NodeOp node : ArrayRef(complaint.nodes).take_front(kMaxNodes).drop_front())
    diagnostic.attachNote(node.getLoc()) << "the same goes for '" << node.getNodeName() << "'";
  if (complaint.nodes.size() > kMaxNodes)
    diagnostic.attachNote() << "and for " << complaint.nodes.size() - kMaxNodes << " more";
  for (const std::string &note : complaint.notes)
    diagnostic.attachNote() << note;
}

LogicalResult Complaints::emit() {
  auto all = llvm::to_vector_of<Complaint, 0>(llvm::make_second_range(complaints));
  llvm::stable_sort(all,
                    [](const Complaint &a, const Complaint &b) { return a.isError && !b.isError; });
  for (Complaint &complaint : MutableArrayRef(all).take_front(kMaxComplaints))
    emitOne(complaint);
  if (all.size() > kMaxComplaints)
    emitRemark(all[kMaxComplaints].nodes.front().getLoc())
        << all.size() - kMaxComplaints << " more requests could not be met, from this one on";
  return failure(!all.empty() && all.front().isError);
}

} // namespace dtf::placement
