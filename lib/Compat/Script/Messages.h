// How a task talks to the script that started it. python/dtf/_channel.py is the other end.
//
// The task inherits one end of a pair of sockets, which has no address that anybody else could
// reach. Over it, either side passes the other a further socket, a *line*. A line carries one
// request at a time and then its answer, so the thread that waits for a message is the one that
// gets it.

#ifndef DTF_COMPAT_SCRIPT_MESSAGES_H
#define DTF_COMPAT_SCRIPT_MESSAGES_H

#include "dtf/Runtime/Kernel.h"

namespace dtf::script {

/// Closes its descriptor.
class Descriptor {
public:
  explicit Descriptor(int number = -1) : number(number) {}
  Descriptor(Descriptor &&other) noexcept : number(std::exchange(other.number, -1)) {}
  ~Descriptor();

  explicit operator bool() const { return number >= 0; }
  int get() const { return number; }

private:
  int number;
};

/// Makes a line, and passes its other end. It does not block.
Result<Descriptor> openLine(int channel);
/// Waits for the next line that the script opens. Empty once the channel has ended.
Descriptor acceptLine(int channel);

/// In an answer, `number` is a status code and `text` its message.
struct Message {
  uint64_t number = 0;
  std::string text;
  Values tensors;
};

Result<std::string> encode(const Message &message);
Result<Message> decode(std::string_view bytes);

/// Both take the flags of `recv` and `send`, and return whether the message is complete, which it
/// always is unless they must not block. They fail once the other end has closed.
Result<bool> receiveSome(int line, std::string &bytes, int flags = 0);
Result<bool> sendSome(int line, std::string_view &bytes, int flags = 0);

} // namespace dtf::script

#endif // DTF_COMPAT_SCRIPT_MESSAGES_H
