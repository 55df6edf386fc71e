#include "Diagnostics.h"

#include "dtf/Dialect/Annotations.h"

using namespace mlir;

namespace dtf {

/// A longer line is data rather than code, and would bury the message.
static constexpr size_t kMaxLineShown = 240;

DiagnosticLog::DiagnosticLog(MLIRContext &context, const Source &source)
    : source(source), handler(&context, [this](Diagnostic &diagnostic) {
        append(diagnostic, /*showsPlace=*/true);
        for (Diagnostic &note : diagnostic.getNotes())
          append(note, note.getLocation() != diagnostic.getLocation());
      }) {
  context.printOpOnDiagnostic(false);
}

void DiagnosticLog::append(Diagnostic &diagnostic, bool showsPlace) {
  constexpr std::array severities = {"note", "warning", "error", "remark"};
  auto position = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  bool hasLine = showsPlace && position && position.getLine() > 0;
  std::string message = diagnostic.str();
  DiagnosticCause own = DiagnosticCause::of(diagnostic);
  if (cause.code == StatusCode::InvalidArgument)
    cause.code = own.code;
  cause.missesGpu |= own.missesGpu;
  if (source.listener)
    source.listener({static_cast<SourceDiagnostic::Severity>(diagnostic.getSeverity()), message,
                     nameIn(diagnostic.getLocation()).str(),
                     position ? position.getFilename().str() : source.path,
                     position ? position.getLine() : 0, position ? position.getColumn() : 0,
                     own.missesGpu});
  std::string node = strCat("'", nameIn(diagnostic.getLocation()).str(), "'");
  if (showsPlace && !hasLine && node != "''" && message.find(node) == std::string::npos)
    message = strCat("node ", node, ": ", message);
  std::string place = hasLine ? strCat(position.getFilename().str(), ":", position.getLine(), ":",
                                       position.getColumn(), ": ")
                      : diagnostic.getSeverity() == DiagnosticSeverity::Note ? "  "
                                                                             : source.path + ": ";
  text +=
      strCat(place, severities[static_cast<size_t>(diagnostic.getSeverity())], ": ", message, "\n");
  if (!hasLine || position.getFilename() != source.path)
    return;
  StringRef rest = source.contents;
  for (unsigned line = 1; line < position.getLine(); ++line)
    rest = rest.split('\n').second;
  StringRef line = rest.split('\n').first.rtrim();
  if (line.size() <= kMaxLineShown && position.getColumn() - 1 <= line.size())
    text += strCat(line.str(), "\n", std::string(position.getColumn() - 1, ' '), "^\n");
}

std::string DiagnosticLog::take() {
  cause = {};
  return std::exchange(text, "");
}

Status DiagnosticLog::failure() {
  StatusCode code = cause.code;
  return Status(code, strTrim(take()));
}

} // namespace dtf
