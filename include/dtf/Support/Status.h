#ifndef DTF_SUPPORT_STATUS_H
#define DTF_SUPPORT_STATUS_H

#include "dtf/Support/Text.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace dtf {

/// The numbers are gRPC's, which TensorFlow shares.
enum class StatusCode : uint8_t {
  Ok = 0,
  Cancelled = 1,
  Unknown = 2,
  InvalidArgument = 3,
  DeadlineExceeded = 4,
  NotFound = 5,
  ResourceExhausted = 8,
  FailedPrecondition = 9,
  Aborted = 10,
  OutOfRange = 11,
  Unimplemented = 12,
  Internal = 13,
  Unavailable = 14,
  DataLoss = 15,
  /// dtf's own, between a task and its session: nothing has run, since a task needs weights first.
  LacksParameters = 100,
};

/// Success, or a failure with a message for the user. Success allocates nothing.
class [[nodiscard]] Status {
public:
  Status() = default;
  template <typename... Parts>
  explicit Status(StatusCode code, const Parts &...parts)
      : failure(std::make_shared<Failure>(Failure{code, strCat(parts...)})) {}

  bool ok() const { return !failure; }
  StatusCode code() const { return failure ? failure->code : StatusCode::Ok; }
  std::string message() const { return failure ? failure->message : ""; }

  /// Says where a failure happened, in front of its message.
  template <typename... Parts>
  Status within(const Parts &...place) const {
    return ok() ? Status() : Status(code(), place..., ": ", failure->message);
  }

private:
  struct Failure {
    StatusCode code;
    std::string message;
  };
  std::shared_ptr<const Failure> failure;
};

template <typename... Parts>
Status invalidArgument(const Parts &...parts) {
  return Status(StatusCode::InvalidArgument, parts...);
}

/// A value, or the failure that prevented it.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : value(std::move(value)) {}
  Result(Status failure) : failure(std::move(failure)) {}

  bool ok() const { return value.has_value(); }
  const Status &status() const { return failure; }
  T &operator*() { return *value; }
  const T &operator*() const { return *value; }
  T *operator->() { return &*value; }
  const T *operator->() const { return &*value; }

  template <typename... Parts>
  Result within(const Parts &...place) && {
    failure = failure.within(place...);
    return std::move(*this);
  }

private:
  std::optional<T> value;
  Status failure;
};

} // namespace dtf

/// Returns from the enclosing function if `status` is a failure.
#define DTF_TRY(status)                                                                            \
  do {                                                                                             \
    if (::dtf::Status dtfStatus = (status); !dtfStatus.ok())                                       \
      return dtfStatus;                                                                            \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated.
/// Assigns a Result's value to `target`, which may be a declaration, or returns its failure.
#define DTF_ASSIGN(target, result) DTF_ASSIGN_VIA(DTF_PASTE(dtfResult, __LINE__), target, result)
#define DTF_ASSIGN_VIA(name, target, result)                                                       \
  auto name = (result);                                                                            \
  if (!name.ok())                                                                                  \
    return name.status();                                                                          \
  target = std::move(*name)
#define DTF_PASTE(a, b) DTF_PASTE_EXPANDED(a, b)
#define DTF_PASTE_EXPANDED(a, b) a##b
// NOLINTEND(bugprone-macro-parentheses)

#endif // DTF_SUPPORT_STATUS_H
