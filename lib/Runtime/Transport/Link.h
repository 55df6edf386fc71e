#ifndef DTF_RUNTIME_TRANSPORT_LINK_H
#define DTF_RUNTIME_TRANSPORT_LINK_H

#include "../Runner.h"

#include "dtf/Support/Clock.h"
#include "dtf/protocol.pb.h"

namespace dtf {

/// Changes when a task of an earlier release would misread what is sent.
constexpr uint32_t kProtocolVersion = 2;

/// In a greeting, this comes before the name of a task that is not of the other side's cluster.
constexpr std::string_view kGuestPrefix = "guest ";

/// A long-lived stream to another process. It delivers in order, and sending never blocks. Nothing
/// travels before both sides have accepted each other's greeting.
class Link : public Flushable, public std::enable_shared_from_this<Link> {
public:
  /// Queues a message. Those that a thread sends in one turn of its runner travel together.
  virtual void send(proto::Message message, std::span<const Tensor> tensors = {}) = 0;
  /// Sends a message ahead of all that is queued.
  virtual void sendUrgently(proto::Message message) = 0;
  virtual void close(const Status &reason) = 0;

  /// What the other side said of itself; null until it has.
  virtual const proto::Hello *greeting() const = 0;
  /// While there is no greeting: why the latest attempt to connect failed.
  virtual std::string lastError() = 0;
  /// Asks the other side for a sign of life. `hasEchoed` says whether the latest has come.
  virtual void ping() = 0;
  virtual bool hasEchoed() const = 0;
};

using LinkPointer = std::shared_ptr<Link>;

/// Sends notes over `link`, as those of a step or a request.
inline std::function<void(const proto::Notes &)> recordOver(const LinkPointer &link,
                                                            uint64_t owner) {
  return [link, owner](const proto::Notes &notes) {
    proto::Message message;
    message.mutable_record()->set_owner(owner);
    *message.mutable_record()->mutable_notes() = notes;
    link->send(std::move(message));
  };
}

/// Hears from a network's links, one call at a time.
class LinkListener {
public:
  virtual ~LinkListener() = default;
  /// Whether to accept a greeting. A failure refuses it, and false asks again a little later.
  virtual Result<bool> mayGreet(const LinkPointer &link, const proto::Hello &hello) { return true; }
  /// A failure of any of the next three closes the link.
  virtual Status onGreeting(const LinkPointer &link, const proto::Hello &hello) = 0;
  virtual Status onMessage(const LinkPointer &link, const proto::Message &message,
                           Values tensors) = 0;
  /// In place of `onMessage`, if there was no memory for the message's tensors.
  virtual Status onOverflow(const LinkPointer &link, const proto::Message &message,
                            const Status &lack) {
    return lack;
  }
  /// The last call for a link.
  virtual void onClosed(const LinkPointer &link, const Status &reason) = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_LINK_H
