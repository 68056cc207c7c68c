#include "donky-core/backends/spaces/process.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "donky-core/monitor/cgroup.h"
#include "donky-core/monitor/memory-file.h"
#include "donky-core/monitor/quota.h"

namespace donky::spaces {
namespace {

constexpr size_t kBatchSize = kPageSize / sizeof(Order);

// It allows for idle tenants and their page tables. What they allocate after
// that is for their own limits to bound.
const Quota& MemoryQuota() {
  static const size_t ram =
      static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * kPageSize;
  static const auto& quota =
      *new Quota(std::min(ram, CgroupMemoryLimit()) / (6 * kMiB), "spaces",
                 "one for each 6 MiB of RAM, or of the cgroup's memory limit");
  return quota;
}

// About what it costs to wake a sleeping core. With one CPU, spinning only
// keeps the other side from running.
uint64_t SpinCycles() {
  cpu_set_t cpus;
  const bool alone =
      sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1;
  return alone ? 0 : 150'000;
}

}  // namespace

bool Process::Start(const Launch& launch, donky_error* error) {
  if (!MemoryQuota().Take(1, &memory_, error) ||
      !DescriptorQuota().Take(1, &descriptor_, error) ||
      !MappingQuota().Take(1, &mapping_, error) ||
      !TaskQuota().Take(1, &task_, error)) {
    return false;
  }
  const UniqueFd file = CreateMemoryFile("donky-orders", kPageSize, error);
  if (!file) return false;
  order_page_ = static_cast<Order*>(
      MapMemoryFile(file.get(), kPageSize, PROT_READ | PROT_WRITE, error));
  if (order_page_ == nullptr) return false;

  spin_cycles_ = SpinCycles();
  int64_t pid = Fork(launch, file.get(), error);
  // The second try gets a new template.
  if (pid == -EPIPE) pid = Fork(launch, file.get(), error);
  if (pid <= 0) return false;
  pid_ = static_cast<pid_t>(pid);
  const int failure = clock_getcpuclockid(pid_, &cpu_clock_);
  if (failure != 0) {
    return FailErrno(error, failure, "find the CPU clock of the domain");
  }
  const auto on_runaway = [this] {
    fate_ = Stop::Why::kRunaway;
    KillWithoutTemplate();
  };
  return watch_.Start(cpu_clock_, on_runaway, error);
}

// Returns the new process's ID. If it fails, it returns 0 or -errno.
int64_t Process::Fork(const Launch& launch, int order_file,
                      donky_error* error) {
  link_ = TemplateLink::Get(launch.helper_directory, error);
  UniqueFd theirs;
  if (link_ == nullptr || !CreateSockets(&socket_, &theirs, error)) return 0;
  const auto [notify, attention] = launch.doorbells;
  const int files[] = {theirs.get(), order_file, notify, attention};
  const size_t count = notify != 0 ? 4 : 2;
  const int64_t pid = link_->Ask({.kind = TemplateCommand::kCreate,
                                  .entry = launch.entry,
                                  .memory_limit = launch.memory_limit,
                                  .spin_cycles = spin_cycles_,
                                  .file_count = count},
                                 {files, count});
  if (pid < 0) {
    FailErrno(error, static_cast<int>(-pid), "start a process for the domain");
  }
  return pid;
}

Process::~Process() {
  Kill();
  if (order_page_ != nullptr) munmap(order_page_, kPageSize);
}

void Process::Kill() {
  if (pid_ == 0 || killed_) return;
  CpuTime();
  watch_.Stop();
  killed_ = true;
  const TemplateCommand destroy{.kind = TemplateCommand::kDestroy, .pid = pid_};
  if (link_->Ask(destroy) >= 0) return;
  // The socket closes only when the last of the space's threads has gone.
  KillWithoutTemplate();
  AwaitSocket(socket_.get(), 0, Now() + 10 * kSecond);
}

// The signal needs a permission that the host may not have. The agent exits
// when its socket is shut, but not while it is stopped.
void Process::KillWithoutTemplate() const {
  if (!HasHungUp(socket_.get())) kill(pid_, SIGKILL);
  shutdown(socket_.get(), SHUT_WR);
}

Nanos Process::CpuTime() const {
  if (!killed_) cpu_time_ = std::max(cpu_time_, TimeOn(cpu_clock_));
  return cpu_time_;
}

bool Process::Run(std::span<const Order> orders, int fd) {
  const Lock lock(mutex_);
  if (!Flush()) return false;
  while (!orders.empty()) {
    const size_t count = std::min(orders.size(), kBatchSize);
    if (!RunBatch(orders.first(count), fd)) return false;
    orders = orders.subspan(count);
  }
  return true;
}

// `thread` is hostile, but the kernel looks for it only in this process.
bool Process::Interrupt(int32_t thread) {
  const Order order{SYS_tgkill,
                    {static_cast<uint64_t>(pid_), static_cast<uint64_t>(thread),
                     kInterruptSignal}};
  return Run({&order, 1});
}

bool Process::Defer(const Order& order) {
  const Lock lock(mutex_);
  if (deferred_.size() == kBatchSize && !Flush()) return false;
  deferred_.push_back(order);
  has_deferred_ = true;
  return true;
}

bool Process::Flush() {
  if (lost_ == 0 && !deferred_.empty() && !RunBatch(deferred_, -1)) {
    lost_ = errno;
  }
  if (lost_ != 0) {
    errno = lost_;
    return false;
  }
  deferred_.clear();
  has_deferred_ = false;
  return true;
}

// agent.S has the other half. Only the messages' lengths mean anything.
bool Process::RunBatch(std::span<const Order> orders, int fd) {
  static constexpr char kFiller[kBatchSize] = {};
  std::ranges::copy(orders, order_page_);
  watch_.BeginWork();
  const bool sent = SendMessage(socket_.get(), kFiller, orders.size(),
                                {&fd, fd < 0 ? 0U : 1U});
  const bool answered = sent && AwaitAnswer(socket_.get(), pid_);
  watch_.EndWork();
  if (!sent) return false;
  if (!answered) {
    fate_ =
        errno == ECANCELED ? Stop::Why::kSuspended : Stop::Why::kUnresponsive;
    errno = lost_ = ETIMEDOUT;
    return false;
  }
  char byte = 0;
  const ssize_t length =
      recv(socket_.get(), &byte, 1, MSG_TRUNC | MSG_DONTWAIT);
  if (length == 1) return true;
  if (length < 1) lost_ = EPIPE;
  errno = length < 1 ? EPIPE : static_cast<int>(length - 1);
  return false;
}

}  // namespace donky::spaces
