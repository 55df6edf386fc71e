// What TensorBoard reads: summaries, and the event files that hold them.

#ifndef DTF_FORMATS_EVENTS_H
#define DTF_FORMATS_EVENTS_H

#include "dtf/Support/Tensor.h"
#include "dtf/program.pb.h"

#include <fstream>

namespace dtf {

namespace logs {
class Event;
} // namespace logs

/// Each returns a serialised `Summary`. Several of those merge by concatenation.
std::string scalarSummary(const std::string &tag, double value);
/// It has TensorFlow's buckets, which grow by a tenth each. NaNs and infinities are left out.
std::string histogramSummary(const std::string &tag, const Tensor &values);
/// The first `limit` images as PNGs. Float pixels that are not finite get `badColor`.
Result<std::string> imageSummary(const std::string &tag, const Tensor &images, int64_t limit,
                                 std::span<const int64_t> badColor);
/// The first `limit` sounds as WAV files.
Result<std::string> audioSummary(const std::string &tag, const Tensor &sounds, int64_t limit,
                                 double sampleRate);
/// Without `metadata`, strings are marked for TensorBoard's text dashboard.
Result<std::string> tensorSummary(const std::string &tag, const Tensor &value,
                                  const std::optional<std::string> &metadata);

/// One event file of one run. Each event reaches the file at once.
class EventWriter {
public:
  /// Tells TensorBoard to forget what the folder's earlier files have from `firstStep` on.
  static Result<EventWriter> create(const std::string &folder, int64_t firstStep);

  Status addSummary(int64_t step, const std::string &summary);
  /// The entry as it runs: its instructions, their devices, and the edges within and between those.
  Status addGraph(const proto::Entry &entry);

private:
  Status add(logs::Event &event);

  std::string path;
  std::ofstream file;
};

} // namespace dtf

#endif // DTF_FORMATS_EVENTS_H
