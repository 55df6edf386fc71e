// A network within one process, for ThreadSanitizer, which cannot see into Debian's gRPC.

#ifndef DTF_TEST_UNIT_LOCALNETWORK_H
#define DTF_TEST_UNIT_LOCALNETWORK_H

#include "Runtime/Distributed/TaskServer.h"

#include <deque>

namespace dtf {

/// Joins the networks of one test by their addresses.
class Switchboard {
public:
  NetworkMaker maker() {
    return [this](LinkListener &listener, const proto::Hello &self) {
      return Result(std::unique_ptr<Network>(std::make_unique<Node>(*this, listener, self)));
    };
  }

private:
  struct Node;

  /// The switchboard's mutex guards all but the greeting.
  struct End : Link {
    End(Switchboard &registry, Node &node) : registry(registry), node(node) {}

    void send(proto::Message message, std::span<const Tensor> tensors) override {
      std::scoped_lock lock(registry.mutex);
      if (std::shared_ptr<End> to = other)
        to->node.post([to, message, values = Values(tensors.begin(), tensors.end())] {
          std::ignore = to->node.listener.onMessage(to, message, values);
        });
    }
    void sendUrgently(proto::Message message) override { send(std::move(message), {}); }
    void flush() override {}
    void close(const Status &reason) override {
      std::scoped_lock lock(registry.mutex);
      cut(reason);
    }
    void cut(const Status &reason) {
      for (const std::shared_ptr<End> &end :
           {std::static_pointer_cast<End>(shared_from_this()), other}) {
        if (end && end->node.ends.erase(end) > 0) {
          end->other = nullptr;
          end->node.post([end, reason] { end->node.listener.onClosed(end, reason); });
        }
      }
    }
    const proto::Hello *greeting() const override { return isGreeted ? &hello : nullptr; }
    std::string lastError() override { return "nobody listens there"; }
    void ping() override {}
    bool hasEchoed() const override { return true; }

    Switchboard &registry;
    Node &node;
    std::shared_ptr<End> other;
    proto::Hello hello;
    std::atomic<bool> isGreeted = false;
  };

  struct Node : Network {
    Node(Switchboard &registry, LinkListener &listener, proto::Hello self)
        : registry(registry), listener(listener), self(std::move(self)),
          thread([this] { serve(); }) {}

    Status listen(const std::string &given, const std::string &, ForeignService) override {
      std::scoped_lock lock(registry.mutex);
      registry.nodes[address = given] = this;
      return {};
    }

    /// Unlike gRPC's, a link to a task that is not up never comes up.
    LinkPointer connect(const std::string &target) override {
      std::scoped_lock lock(registry.mutex);
      if (isStopping)
        return nullptr;
      auto own = *ends.insert(std::make_shared<End>(registry, *this)).first;
      if (auto found = registry.nodes.find(target); found != registry.nodes.end()) {
        own->other =
            *found->second->ends.insert(std::make_shared<End>(registry, *found->second)).first;
        own->other->other = own;
        for (const std::shared_ptr<End> &end : {own->other, own}) {
          end->hello = end->other->node.self;
          end->node.post([end] {
            end->isGreeted = true;
            std::ignore = end->node.listener.onGreeting(end, end->hello);
          });
        }
      }
      return own;
    }

    size_t numLinks() override { return 0; }

    void stop() override {
      std::unique_lock lock(registry.mutex);
      registry.nodes.erase(address);
      while (!ends.empty())
        (*ends.begin())->cut(Status(StatusCode::Unavailable, "the connection was lost"));
      isStopping = true;
      changed.notify_all();
      lock.unlock();
      thread.join();
    }

    void post(std::function<void()> event) {
      events.push_back(std::move(event));
      changed.notify_all();
    }

    void serve() {
      std::unique_lock lock(registry.mutex);
      while (changed.wait(lock, [&] { return isStopping || !events.empty(); }), !events.empty()) {
        std::function<void()> event = std::move(events.front());
        events.pop_front();
        lock.unlock();
        {
          Runner::Scope scope;
          std::exchange(event, nullptr)();
        }
        lock.lock();
      }
    }

    Switchboard &registry;
    LinkListener &listener;
    const proto::Hello self;
    std::string address;
    std::set<std::shared_ptr<End>> ends;
    std::deque<std::function<void()>> events;
    std::condition_variable changed;
    bool isStopping = false;
    std::thread thread;
  };

  std::mutex mutex;
  std::map<std::string, Node *> nodes;
};

} // namespace dtf

#endif // DTF_TEST_UNIT_LOCALNETWORK_H
