#include "donky-core/monitor/domain.h"

#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <csignal>
#include <cstring>

namespace donky {
namespace {

using Verdict = AddressSpace::Verdict;

constexpr int kMaxDepth = 512;
constexpr uint64_t kBootTimeout = 60 * kSecond;
constexpr uint64_t kMaxTimeout = kNever / 2;

// Enough for a heap of 256 KiB pages in which every other page is free.
size_t MaxRegions(size_t memory_limit) {
  return std::min<size_t>(1024 + memory_limit / (128 * kKiB), 16384);
}

const char* Verb(donky_access access) {
  if (access == DONKY_ACCESS_READ) return "read";
  return access == DONKY_ACCESS_WRITE ? "write" : "execute";
}

}  // namespace

bool Domain::Start(const BackendType& type, const Image& image,
                   const donky_domain_options& options, donky_error* error) {
  auto live = std::make_unique<Live>();
  if (!live->arena.Reserve(error)) return false;
  const UniqueFd bridge_file = live->bridge.Open(error);
  if (!bridge_file) return false;

  const Layout layout =
      PlanLayout(live->arena.range(), image, PageDown(RandomBelow(kMaxSlide)));
  live->space = std::make_unique<AddressSpace>(
      layout.arena, options.memory_limit, MaxRegions(options.memory_limit));
  for (const auto& [range, prot] : layout.pinned) {
    if (live->space->Pin(range, prot).verdict != Verdict::kDone) {
      return Fail(error, DONKY_MEMORY_LIMIT,
                  "the image does not fit in a memory limit of %" PRIu64
                  " bytes",
                  options.memory_limit);
    }
  }
  live->backend =
      type.launch({layout, *live->space, image.file.get(), bridge_file.get(),
                   live->bridge.backend_area(), options.helper_directory},
                  error);
  if (!live->backend) return false;
  live->syscalls = std::make_unique<Syscalls>(live->space.get(),
                                              live->backend.get(), &stats_);
  live_ = std::move(live);

  donky_message boot{.kind = DONKY_MESSAGE_BOOT};
  uint64_t* word = boot.words.word;
  word[DONKY_BOOT_VERSION] = DONKY_ABI_VERSION;
  word[DONKY_BOOT_GATE] = live_->backend->gate();
  word[DONKY_BOOT_MEMORY_LIMIT] = options.memory_limit;
  FillRandom(&word[DONKY_BOOT_RANDOM], 2 * sizeof *word);
  if (!Transact(&boot, kBootTimeout, {}, error)) return false;
  return word[DONKY_BOOT_VERSION] == DONKY_ABI_VERSION ||
         Fail(error, DONKY_UNSUPPORTED,
              "the image was built for another version of the monitor");
}

bool Domain::Call(uint32_t entry, donky_words* words, uint64_t timeout_ns,
                  donky_host host, donky_error* error) {
  if (!live_) {
    *error = end_reason_;
    return end_reason_.code != DONKY_DISPOSED &&
           Fail(error, DONKY_DISPOSED, "ended earlier: %s",
                end_reason_.message);
  }
  if (depth_ == kMaxDepth) {
    return Fail(error, DONKY_LIMIT, "calls are nested more than %d deep",
                kMaxDepth);
  }
  donky_message message{DONKY_MESSAGE_CALL, entry, 0, *words};
  if (!Transact(&message, timeout_ns, host, error)) return false;
  *words = message.words;
  return true;
}

void Domain::End(const donky_error& reason) {
  if (!live_) return;
  end_reason_ = reason;
  live_.reset();
  stats_.memory = 0;
}

bool Domain::Transact(donky_message* message, uint64_t timeout_ns,
                      donky_host host, donky_error* error) {
  const Nanos outer_deadline = deadline_;
  if (timeout_ns != 0 && timeout_ns < kMaxTimeout) {
    deadline_ =
        std::min(deadline_, Now() - waited_ + static_cast<Nanos>(timeout_ns));
  }
  live_->syscalls->ForgetGrowth();
  depth_++;
  const bool returned = Converse(message, host, error);
  depth_--;
  deadline_ = outer_deadline;
  if (!returned) End(*error);
  return returned;
}

// Sends `message` and serves the domain's calls until it returns.
bool Domain::Converse(donky_message* message, donky_host host,
                      donky_error* error) {
  const uint64_t serial = message->serial = ++serial_;
  for (;;) {
    if (!live_->backend->Unpark(&waited_, error)) return false;
    const bool yielded = RunUntilHostIsNeeded(message, error);
    live_->backend->Park();
    if (!yielded) return false;
    if (message->kind == DONKY_MESSAGE_RETURN) {
      return message->serial == serial ||
             Fail(error, DONKY_FAULT, "returned from a call it was not in");
    }
    if (message->kind != DONKY_MESSAGE_CALL || host.call == nullptr) {
      return Fail(error, DONKY_FAULT, "sent a message that was not expected");
    }
    host.call(host.user, message->entry, &message->words);
    if (!live_) {
      *error = end_reason_;
      return false;
    }
    if (Now() - waited_ >= deadline_) {
      return Explain({.why = Stop::Why::kTimeout}, error);
    }
    message->kind = DONKY_MESSAGE_RETURN;
  }
}

// Sends `message`, serves system calls, and replaces it with the first message
// that is not one.
bool Domain::RunUntilHostIsNeeded(donky_message* message, donky_error* error) {
  const Nanos deadline = deadline_ == kNever ? kNever : deadline_ + waited_;
  for (;;) {
    live_->bridge.Send(*message);
    const Stop stop = live_->backend->Resume(deadline);
    if (stop.why != Stop::Why::kYield) return Explain(stop, error);
    *message = live_->bridge.Receive();
    if (message->kind != DONKY_MESSAGE_SYSCALL) return true;
    if (message->entry == SYS_exit_group) {
      return ExplainExit(message->words.word[0], error);
    }
    if (!live_->syscalls->Serve(message->entry, &message->words)) {
      return FailErrno(error, errno, "change the domain's memory");
    }
    if (Now() >= deadline) return Explain({.why = Stop::Why::kTimeout}, error);
    message->kind = DONKY_MESSAGE_RETURN;
  }
}

// These fill in `error` and return false.

bool Domain::Explain(const Stop& stop, donky_error* error) const {
  if (stop.why == Stop::Why::kTimeout) {
    return Fail(error, DONKY_TIMEOUT, "ran past its time limit");
  }
  if (stop.why == Stop::Why::kVanished) {
    return Fail(error, DONKY_FAULT, "lost its process");
  }
  // Code that is refused memory traps, or uses the null pointer that it got.
  if (live_->syscalls->last_growth() != Verdict::kDone &&
      stop.address < kPageSize) {
    return ExplainShortage(error);
  }
  if (stop.access == DONKY_ACCESS_NONE) {
    const char* name = sigabbrev_np(stop.signal);
    return Fail(error, DONKY_FAULT, "crashed (SIG%s) %s", name ? name : "?",
                live_->bridge.LastWords().c_str());
  }
  Fail(error, DONKY_FAULT, "tried to %s 0x%" PRIx64 ", which it may not",
       Verb(stop.access), stop.address);
  error->access = stop.access;
  error->address = stop.address;
  return false;
}

bool Domain::ExplainExit(uint64_t status, donky_error* error) const {
  if (status == DONKY_EXIT_OUT_OF_MEMORY ||
      live_->syscalls->last_growth() != Verdict::kDone) {
    return ExplainShortage(error);
  }
  return Fail(error, DONKY_FAULT, "crashed (status %" PRIu64 ") %s", status,
              live_->bridge.LastWords().c_str());
}

bool Domain::ExplainShortage(donky_error* error) const {
  if (live_->syscalls->last_growth() == Verdict::kTooManyRegions) {
    return Fail(error, DONKY_MEMORY_LIMIT,
                "split its memory into more than %zu mappings",
                live_->space->max_regions());
  }
  return Fail(error, DONKY_MEMORY_LIMIT, "reached its memory limit of %zu MiB",
              live_->space->memory_limit() / kMiB);
}

}  // namespace donky
