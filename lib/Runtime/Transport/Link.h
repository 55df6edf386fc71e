#ifndef DTF_RUNTIME_TRANSPORT_LINK_H
#define DTF_RUNTIME_TRANSPORT_LINK_H

#include "../Runner.h"
#include "Framing.h"

namespace dtf {

/// Changes when a task of an earlier release would misread what is sent.
constexpr uint32_t kProtocolVersion = 1;

/// A long-lived stream to another process. It delivers in order, and sending never blocks.
class Link : public Flushable, public std::enable_shared_from_this<Link> {
public:
  /// Queues a message. Those that a thread sends in one turn of its runner travel together.
  virtual void send(proto::Message message, std::span<const Tensor> tensors = {}) = 0;
  /// Sends a message ahead of all that is queued.
  virtual void sendUrgently(proto::Message message) = 0;
  virtual void close(const Status &reason) = 0;

  /// What the other side said of itself; null until it has.
  virtual const proto::Hello *greeting() const = 0;
};

using LinkPointer = std::shared_ptr<Link>;

/// Sends summaries over `link`, as those of a step or a request.
inline std::function<void(const std::string &)> recordOver(const LinkPointer &link,
                                                           uint64_t owner) {
  return [link, owner](const std::string &summary) {
    proto::Message message;
    message.mutable_record()->set_owner(owner);
    message.mutable_record()->set_summary(summary);
    link->send(std::move(message));
  };
}

/// Hears from links, on the network's thread.
class LinkListener {
public:
  virtual ~LinkListener() = default;

  /// A failure refuses the link.
  virtual Status onGreeting(const LinkPointer &link, const proto::Hello &hello) = 0;
  /// A failure closes the link.
  virtual Status onMessage(const LinkPointer &link, const proto::Message &message,
                           Values tensors) = 0;
  /// The last call for a link.
  virtual void onClosed(const LinkPointer &link, const Status &reason) = 0;
};

} // namespace dtf

#endif // DTF_RUNTIME_TRANSPORT_LINK_H
