// A channel's deadlines, its limits for a turn, and its CPU budget.
//
// The engine chooses which turn to run next, so the host cannot time each turn.
// The engine names the call that it is running, and the watcher stops it unless
// that call is open. An engine that lies gains nothing: it can name only a call
// that still has time, and with none named it has one second. If it claims
// to begin a new turn, it gets only what a script gets from a timer.
#include "node-addon/binding/channel.h"

namespace donky {
namespace {

using namespace std::chrono_literals;
using protocol::Yield;

// For the work between turns, beyond the grace: by CPU time, and by the clock.
constexpr std::chrono::nanoseconds kUnclaimedCpu = 1s;
constexpr auto kUnclaimedTime = 20s;
// Only a thread that waits for a process sees it being killed or stopped.
constexpr auto kDetachedTime = 100ms;
constexpr auto kPollInterval = 100ms;
// Reading a domain's CPU time may take a system call.
constexpr auto kMeteringInterval = 1ms;
// A call is charged for whole ticks, so a short one can be charged too much.
constexpr uint64_t kTickNs = std::chrono::nanoseconds(watcher::kTick).count();
constexpr uint64_t kChargeErrorNs = 2 * kTickNs;
// More than an honest engine begins after it has been asked to yield.
constexpr uint32_t kMaxLateTurns = 16;

}  // namespace

void Channel::Open(uint64_t call, Time deadline, TurnLimits limits,
                   uint64_t cpu_ns) {
  const Lock lock(mutex_);
  const auto [entry, added] = calls_.try_emplace(call);
  if (!added) {
    deadlines_.erase({entry->second.deadline, call});
    // What the turn has used while it had no limit does not count.
    if (entry->second.limits.cpu_ns == 0 && call != 0 && call == shared().turn)
      turn_ = std::nullopt;
  }
  entry->second = {
      deadline, limits,
      cpu_ns != 0 ? cpu_ns + kChargeErrorNs : entry->second.cpu_ns};
  deadlines_.emplace(deadline, call);
  SetAlarm(std::min(alarm_, deadline));
}

void Channel::Close(uint64_t call, bool interrupt) {
  const Lock lock(mutex_);
  if (const auto entry = calls_.extract(call))
    deadlines_.erase({entry.mapped().deadline, call});
  if (!interrupt) return;
  shared().yield = Yield::kBeforeNextTurn;
  Enforce(Clock::now());
}

// A turn that keeps calling the host may be held whenever the watcher looks.
uint64_t Channel::TurnCpuNs() {
  const Lock lock(mutex_);
  const Time now = Clock::now();
  if (now < next_metering_)
    return turn_ && turn_->count == shared().turn_count ? turn_->cpu_ns : 0;
  next_metering_ = now + kMeteringInterval;
  const auto open = calls_.find(shared().turn);
  return MeterTurn(open == calls_.end() ? 0 : open->second.limits.timeout_ns,
                   now);
}

void Channel::ExcuseWaits() {
  const Lock lock(mutex_);
  if (!excused_) excused_.emplace();
}

Clock::duration Channel::TakeExcused() {
  const Lock lock(mutex_);
  return excused_ ? std::exchange(*excused_, {}) : Clock::duration();
}

bool Channel::IsExcused(Time now) {
  if (!excused_ || run_.waiting_since) return run_.waiting_since.has_value();
  const bool waits = state_ == State::kReturned ||
                     (state_ == State::kDetached &&
                      donky_call_poll(domain_) == DONKY_CALL_RETURNED);
  if (waits) run_.waiting_since = now;
  return waits;
}

void Channel::PostponeDeadlines() {
  const std::optional<Time> since = std::exchange(run_.waiting_since, {});
  if (!since || !excused_) return;
  const Clock::duration wait = Clock::now() - *since;
  *excused_ += wait;
  deadlines_.clear();
  for (auto& [call, open] : calls_) {
    if (open.deadline != Time::max()) open.deadline += wait;
    deadlines_.emplace(open.deadline, call);
  }
  if (!deadlines_.empty()) SetAlarm(deadlines_.begin()->first);
}

void Channel::Check() {
  const Lock lock(mutex_);
  const Time now = Clock::now();
  if (IsExcused(now)) {
    SetAlarm(Time::max());
    return;
  }
  ChargeRunningCall(now);
  Expire(now);
  if (state_ == State::kDetached) {
    const donky_call_state call = donky_call_poll(domain_);
    if (call == DONKY_CALL_NEEDS_THREAD || now - run_.began > kDetachedTime)
      HandToThread();
  } else if (state_ == State::kBlocking) {
    if (Overruns({run_.turn_limit_ns}, now) || IsOverBudget())
      donky_call_cancel(domain_, &cancellation_);
    if (run_.polled && now - run_.began > kPollInterval) {
      run_.began = now;
      donky_domain_signal(donky_domain_id(domain_), protocol::kPollSignal,
                          nullptr);
    }
  }
  Enforce(now);
  Time next = deadlines_.empty() ? Time::max() : deadlines_.begin()->first;
  if (state_ != State::kHeld && state_ != State::kReturned) {
    next = std::min(next, watcher::NextTick(now));
  }
  watcher::MoveAlarm(this, weak_from_this(), std::exchange(alarm_, next), next);
}

void Channel::SetAlarm(Time time) {
  if (time == alarm_) return;
  watcher::MoveAlarm(this, weak_from_this(), std::exchange(alarm_, time), time);
}

// Turns are too short to time one by one. As in a sampling profiler, the call
// that is running pays for the tick, or for as much as the domain has used.
void Channel::ChargeRunningCall(Time now) {
  if (state_ != State::kOnThread &&
      (state_ != State::kDetached ||
       donky_call_poll(domain_) == DONKY_CALL_RETURNED))
    return;
  const auto open = calls_.find(shared().turn);
  if (open == calls_.end()) return;
  auto& [deadline, limits, left_ns] = open->second;
  if (!left_ns || limits.cpu_ns == 0) return;
  const uint64_t cpu_ns = donky_domain_stats(domain_).cpu_ns;
  *left_ns -= std::min(
      {cpu_ns - std::exchange(charged_cpu_ns_, cpu_ns), kTickNs, *left_ns});
  if (*left_ns != 0) return;
  deadlines_.erase({std::exchange(deadline, now), open->first});
  deadlines_.emplace(now, open->first);
}

void Channel::Expire(Time now) {
  if (deadlines_.empty() || deadlines_.begin()->first > now) return;
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
    const uint64_t call = deadlines_.extract(deadlines_.begin()).value().second;
    calls_.erase(call);
    expired_.push_back(call);
    if (call != 0 && state_ != State::kHeld)
      shared().yield = Yield::kBeforeNextTurn;
  }
  const Lock lock(loop_->mutex);
  loop_->alarmed.insert(donky_domain_id(domain_));
  loop_->doorbell.Ring();
}

void Channel::Enforce(Time now) {
  if ((state_ != State::kDetached && state_ != State::kOnThread) ||
      run_.cancelled != 0)
    return;
  const bool spent = IsOverBudget();
  const uint64_t call = run_.stopping ? 0 : shared().turn.load();
  const uint32_t count = shared().turn_count;
  // A lasting call has no deadline, so nothing else would end the host's wait.
  if (std::exchange(last_count_, count) != count && late_turns_ &&
      ++*late_turns_ > kMaxLateTurns) {
    donky_domain_end(domain_, DONKY_FAULT,
                     "broke the protocol, and would not yield");
  }
  const auto open = call != 0 ? calls_.find(call) : calls_.end();
  const bool overrun =
      open != calls_.end() && Overruns(open->second.limits, now);
  if (open != calls_.end() && !spent && !overrun) {
    run_.unclaimed = std::nullopt;
    return;
  }
  if (call != 0 || spent) shared().yield = Yield::kBeforeNextTurn;
  // The call's next turn has a limit of its own.
  const uint32_t metered = turn_ ? turn_->count : count;
  if (call != 0 && shared().turn == call &&
      (!overrun || shared().turn_count == metered)) {
    // Its caller hears when it is known whether the tenant lives.
    std::erase(expired_, call);
    run_.cancelled = call;
    donky_call_cancel(domain_, &cancellation_);
    if (state_ == State::kDetached) HandToThread();
    return;
  }
  const uint64_t cpu_ns = donky_domain_stats(domain_).cpu_ns;
  if (!run_.unclaimed) run_.unclaimed = {cpu_ns, now};
  auto& [first_cpu_ns, last_seen, length] = *run_.unclaimed;
  // A longer gap is the host's doing.
  length += std::min<Clock::duration>(now - std::exchange(last_seen, now),
                                      kPollInterval);
  const std::chrono::nanoseconds grace(grace_ns_);
  if (std::chrono::nanoseconds(cpu_ns - first_cpu_ns) > grace + kUnclaimedCpu ||
      length > grace + kUnclaimedTime) {
    donky_domain_end(domain_, DONKY_TIMEOUT, "ran past its time limit");
  }
}

// It counts from the first look, so a turn is stopped up to two ticks late.
uint64_t Channel::MeterTurn(uint64_t timeout_ns, Time now) {
  const uint64_t cpu_ns = donky_domain_stats(domain_).cpu_ns;
  const uint32_t count = shared().turn_count;
  if (!turn_ || turn_->count != count) turn_ = {count, cpu_ns, now};
  const bool late =
      turn_->cpu_ns == UINT64_MAX ||
      (timeout_ns != 0 &&
       now - turn_->first_seen >= std::chrono::nanoseconds(timeout_ns));
  return turn_->cpu_ns = late ? UINT64_MAX : cpu_ns - turn_->first_cpu_ns;
}

bool Channel::Overruns(TurnLimits limits, Time now) {
  return limits.cpu_ns != 0 &&
         MeterTurn(limits.timeout_ns, now) >= limits.cpu_ns;
}

bool Channel::IsOverBudget() const {
  return run_.cpu_limit_ns != 0 &&
         donky_domain_stats(domain_).cpu_ns >= run_.cpu_limit_ns;
}

}  // namespace donky
