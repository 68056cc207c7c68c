// Runs a tenant's turns, on the thread that owns it or on another. It knows
// nothing of Node.
//
// The other thread and the owner are coroutines. The other posts a host call,
// and sleeps until the owner answers. A turn that the owner asks for meanwhile
// goes to the other thread too, because that holds the domain's context.
#ifndef DONKY_NODE_ADDON_BINDING_RUNNER_H_
#define DONKY_NODE_ADDON_BINDING_RUNNER_H_

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>

#include "node-addon/binding/channel.h"

namespace donky {

// All of its public methods are for the owner.
class Runner : public std::enable_shared_from_this<Runner> {
 public:
  explicit Runner(donky_domain* domain) : domain_(domain) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() { donky_domain_destroy(domain_); }

  donky_domain* domain() const { return domain_; }

  // If a turn has been started, only its handler may call this.
  Reply Run(const Turn& turn, const HostHandler& handler);

  // Begins a turn on another thread, which calls `wake` whenever Wait() has
  // something to do. Returns false if there is no thread.
  bool Start(const Turn& turn, std::function<void()> wake);

  // Serves the started turn until it ends or `timeout` has passed. With a
  // timeout of 0, that is at most one host call.
  std::optional<Reply> Wait(std::chrono::nanoseconds timeout,
                            const HostHandler& handler);

  // Stops the started turn, as its deadline would.
  void Cancel() { donky_call_cancel(domain_, &cancellation_); }

  // Ends the domain, and lets the other thread go without answers.
  void Abandon();

 private:
  using Clock = std::chrono::steady_clock;
  using Event = std::variant<HostCall, Reply>;
  // A nested turn, or the answer to a host call.
  using Command = std::variant<Turn, std::vector<uint8_t>>;

  std::optional<Reply> Serve(Clock::time_point deadline,
                             const HostHandler& handler);
  void Order(Command command);

  // On the other thread.
  void Work(const Turn& turn, donky_cancellation* cancellation);
  void Post(Event event);
  std::optional<Command> TakeOrder();

  donky_domain* const domain_;
  // These change only while no turn is started.
  bool started_ = false;
  std::vector<uint8_t> message_;
  std::function<void()> wake_;
  donky_cancellation cancellation_{};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Event> event_;
  std::optional<Command> command_;
  bool owner_waits_ = false;
  bool abandoned_ = false;
};

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_RUNNER_H_
