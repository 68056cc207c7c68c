#include "node-addon/binding/runner.h"

#include <utility>

#include "engine/protocol.h"
#include "node-addon/binding/threads.h"

namespace donky {

Reply Runner::Run(const Turn& turn, const HostHandler& handler) {
  if (!started_) {
    donky_cancellation cancellation{};
    return RunTurn(domain_, turn, &cancellation, handler);
  }
  Order(turn);
  for (;;) {
    if (auto reply = Serve(Clock::now() + std::chrono::hours(1), handler)) {
      return std::move(*reply);
    }
  }
}

bool Runner::Start(const Turn& turn, std::function<void()> wake) {
  message_.assign(turn.message.begin(), turn.message.end());
  {
    const std::scoped_lock lock(mutex_);
    wake_ = std::move(wake);
  }
  cancellation_ = {};
  Turn copy = turn;
  copy.message = message_;
  started_ = RunOnThread([self = shared_from_this(), copy] {
    self->Work(copy, &self->cancellation_);
  });
  return started_;
}

std::optional<Reply> Runner::Wait(std::chrono::nanoseconds timeout,
                                  const HostHandler& handler) {
  std::optional<Reply> reply = Serve(Clock::now() + timeout, handler);
  if (reply) {
    started_ = false;
    message_ = std::vector<uint8_t>();
  }
  return reply;
}

void Runner::Abandon() {
  donky_domain_end(domain_, DONKY_DISPOSED, "was ended with its caller");
  const std::scoped_lock lock(mutex_);
  abandoned_ = true;
  changed_.notify_all();
}

std::optional<Reply> Runner::Serve(Clock::time_point deadline,
                                   const HostHandler& handler) {
  do {
    std::unique_lock lock(mutex_);
    owner_waits_ = true;
    changed_.wait_until(lock, deadline, [&] { return event_.has_value(); });
    owner_waits_ = false;
    std::optional<Event> event = std::exchange(event_, std::nullopt);
    lock.unlock();
    if (!event) break;
    if (auto* reply = std::get_if<Reply>(&*event)) return std::move(*reply);
    const Bytes answer = handler(*std::get_if<HostCall>(&*event));
    Order(std::vector<uint8_t>(answer.begin(), answer.end()));
  } while (Clock::now() < deadline);
  return std::nullopt;
}

void Runner::Order(Command command) {
  {
    const std::scoped_lock lock(mutex_);
    command_ = std::move(command);
  }
  changed_.notify_all();
}

// Each level is a host function that calls the tenant. The monitor bounds them.
void Runner::Work(const Turn& turn, donky_cancellation* cancellation) {
  std::vector<uint8_t> answer;
  Post(RunTurn(domain_, turn, cancellation, [&](const HostCall& call) -> Bytes {
    Post(call);
    while (std::optional<Command> command = TakeOrder()) {
      if (const Turn* nested = std::get_if<Turn>(&*command)) {
        donky_cancellation its_own{};
        Work(*nested, &its_own);
        continue;
      }
      if (call.kind == protocol::kPoll) break;
      answer = std::move(*std::get_if<std::vector<uint8_t>>(&*command));
      return answer;
    }
    return {};
  }));
}

void Runner::Post(Event event) {
  std::function<void()> wake;
  {
    const std::scoped_lock lock(mutex_);
    event_ = std::move(event);
    if (!owner_waits_) wake = wake_;
  }
  changed_.notify_all();
  if (wake) wake();
}

std::optional<Runner::Command> Runner::TakeOrder() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return command_.has_value() || abandoned_; });
  return std::exchange(command_, std::nullopt);
}

}  // namespace donky
