#include "dtf/Formats/Events.h"

#include "../Crc32c.h"
#include "Graph.h"

#include "dtf/Support/Files.h"

#include <unistd.h>

#include <chrono>

namespace dtf {

static double wallTime() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

Result<EventWriter> EventWriter::create(const std::string &folder, int64_t firstStep) {
  DTF_TRY(createFolder(folder));
  EventWriter writer;
  // Readers take a run's files in the order of their names.
  writer.path = strCat(folder, "/events.out.tfevents.", std::fixed, wallTime(), ".", getpid());
  writer.file.open(writer.path, std::ios::binary);
  logs::Event event;
  event.set_file_version("brain.Event:2");
  DTF_TRY(writer.add(event));
  event.set_step(firstStep);
  event.mutable_session_log()->set_status(1);
  DTF_TRY(writer.add(event));
  return writer;
}

Status EventWriter::addSummary(int64_t step, const std::string &summary) {
  logs::Event event;
  event.set_step(step);
  event.set_summary(summary);
  return add(event);
}

Status EventWriter::addGraph(const proto::Entry &entry) {
  logs::Event event;
  *event.mutable_graph() = graphOf(entry);
  return add(event);
}

/// A record is a length and some bytes, each followed by its checksum.
Status EventWriter::add(logs::Event &event) {
  event.set_wall_time(wallTime());
  std::string bytes = event.SerializeAsString();
  uint64_t length = bytes.size();
  for (std::string_view piece : {bytesOf(length), std::string_view(bytes)})
    file << piece << bytesOf(maskCrc(crc32c(piece)));
  return file.flush() ? Status() : fileFailure("write", path);
}

} // namespace dtf
