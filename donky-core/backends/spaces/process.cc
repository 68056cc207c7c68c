#include "donky-core/backends/spaces/process.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "donky-core/monitor/memory-file.h"
#include "donky-core/monitor/quota.h"

namespace donky::spaces {
namespace {

constexpr size_t kBatchSize = kOrdersSize / sizeof(Order);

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
  if (!TimerQuota().Take(1, &timer_, error) ||
      !DescriptorQuota().Take(1, &descriptor_, error) ||
      !MappingQuota().Take(1, &mapping_, error) ||
      !TaskQuota().Take(1, &task_, error)) {
    return false;
  }
  UniqueFd file = CreateMemoryFile("donky-orders", kOrdersSize, error);
  if (!file) return false;
  order_page_ = static_cast<Order*>(
      MapMemoryFile(file.get(), kOrdersSize, PROT_READ | PROT_WRITE, error));
  if (order_page_ == nullptr) return false;

  spin_cycles_ = SpinCycles();
  request_ = std::make_unique<Request>(
      TemplateCommand{.kind = TemplateCommand::kCreate,
                      .entry = launch.entry,
                      .memory_limit = launch.memory_limit,
                      .spin_cycles = spin_cycles_,
                      .file_count = launch.doorbells.notify != 0 ? 4U : 2U},
      launch.helper_directory, launch.doorbells, std::move(file));
  if (Ask(error)) return true;
  request_ = nullptr;
  return false;
}

bool Process::Ask(donky_error* error) {
  link_ = TemplateLink::Get(request_->helper_directory, error);
  UniqueFd theirs;
  if (link_ == nullptr || !CreateSockets(&socket_, &theirs, error))
    return false;
  const auto [notify, attention] = request_->doorbells;
  const int files[] = {theirs.get(), request_->order_file.get(), notify,
                       attention};
  request_->sent =
      link_->Create(request_->command, {files, request_->command.file_count});
  return true;
}

bool Process::AwaitStart(donky_error* error) {
  const auto await = [this] {
    return request_->sent < 0 ? request_->sent : link_->Await(socket_.get());
  };
  int64_t pid = await();
  // The second try gets a new template.
  if (pid == -EPIPE) pid = Ask(error) ? await() : 0;
  request_ = nullptr;
  if (pid == 0) return false;
  if (pid < 0) {
    return FailErrno(error, static_cast<int>(-pid),
                     "start a process for the domain");
  }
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

Process::~Process() {
  Kill();
  if (order_page_ != nullptr) munmap(order_page_, kOrdersSize);
}

void Process::Kill() {
  if (const auto request = std::move(request_); request && request->sent == 0) {
    pid_ =
        static_cast<pid_t>(std::max<int64_t>(link_->Await(socket_.get()), 0));
  }
  if (pid_ == 0 || killed_) return;
  CpuTime();
  watch_.Stop();
  killed_ = true;
  KillWithoutTemplate();
  link_->Destroy(pid_);
}

// The socket closes only when the last of the space's threads has gone.
void Process::AwaitEnd() {
  if (pid_ != 0 && !link_->Reap())
    AwaitSocket(socket_.get(), 0, Now() + 10 * kSecond);
}

// The signal needs a permission that the host may not have. The agent exits
// when its socket is shut, but not while it is stopped.
void Process::KillWithoutTemplate() const {
  if (!HasHungUp(socket_.get())) kill(pid_, SIGKILL);
  shutdown(socket_.get(), SHUT_WR);
}

Nanos Process::CpuTime() const {
  if (cpu_clock_ != 0 && !killed_)
    cpu_time_ = std::max(cpu_time_, TimeOn(cpu_clock_));
  return cpu_time_;
}

// The kernel keeps these counts as it goes, so reading them walks no page
// table.
size_t Process::Footprint() const {
  // For the process and about 50 mappings, and for a thread and its stack.
  constexpr size_t kRecordsKiB = 36;
  constexpr size_t kThreadKiB = 24;
  if (pid_ == 0 || killed_) return 0;
  std::string status = ReadText("/proc/" + std::to_string(pid_) + "/status");
  std::ranges::replace(status, '\t', ' ');
  const size_t pages = FieldOf(status, "RssAnon:");
  const size_t tables = FieldOf(status, "VmPTE:");
  // /proc may be missing, or hide the processes of other users.
  if (tables == 0) return 0;
  return kKiB * (pages + FieldOf(status, "VmSwap:") + tables + kRecordsKiB +
                 kThreadKiB * FieldOf(status, "Threads:"));
}

bool Process::Run(std::span<const Order> orders, std::span<const int> files) {
  const Lock lock(mutex_);
  if (!Flush()) return false;
  while (!orders.empty()) {
    const size_t count = std::min(orders.size(), kBatchSize - files.size());
    if (!RunBatch(orders.first(count), files)) return false;
    // A clone is the last of its orders.
    if (orders[count - 1].number == SYS_clone) threads_++;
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

// A thread's ID is hostile, so only the kernel's count proves that it has gone.
// Naps are added up, so that a stall of the whole machine counts as one.
bool Process::EndThread(const std::function<void()>& ask, Nanos patience) {
  const std::string path = "/proc/" + std::to_string(pid_) + "/task";
  // The folder has two links, and one for each thread.
  struct stat tasks{};
  if (killed_ || stat(path.c_str(), &tasks) != 0 || tasks.st_nlink < 3)
    return false;
  {
    const Lock lock(mutex_);
    threads_--;
  }
  ask();
  // It is usually gone before the shortest nap would end.
  sched_yield();
  for (Nanos waited = 0; waited < patience && !HasDied();) {
    {
      const Lock lock(mutex_);
      if (stat(path.c_str(), &tasks) == 0 && tasks.st_nlink - 2 <= threads_)
        return true;
    }
    const timespec nap{
        0, std::clamp(waited, kMillisecond / 50, 20 * kMillisecond)};
    nanosleep(&nap, nullptr);
    waited += nap.tv_nsec;
  }
  if (HasDied()) return false;
  fate_ = Stop::Why::kUnresponsive;
  KillWithoutTemplate();
  return false;
}

bool Process::Defer(const Order& order) {
  const Lock lock(mutex_);
  if (deferred_.size() == kBatchSize && !Flush()) return false;
  deferred_.push_back(order);
  has_deferred_ = true;
  return true;
}

bool Process::Flush() {
  if (lost_ == 0 && !deferred_.empty() && !RunBatch(deferred_, {})) {
    lost_ = errno;
  }
  if (lost_ != 0) {
    errno = lost_;
    return false;
  }
  // An idle space keeps no room for orders.
  deferred_ = std::vector<Order>();
  has_deferred_ = false;
  return true;
}

// agent.S has the other half. Only the messages' lengths mean anything.
bool Process::RunBatch(std::span<const Order> orders,
                       std::span<const int> files) {
  static constexpr char kFiller[kBatchSize] = {};
  size_t count = orders.size();
  std::ranges::copy(orders, order_page_);
  for (size_t i = 1; i < files.size(); ++i) {
    order_page_[count++] = {SYS_close, {kOrdersFile + i}};
  }
  watch_.BeginWork();
  const bool sent = SendMessage(socket_.get(), kFiller, count, files);
  const bool answered = sent && AwaitAnswer(socket_.get(), pid_);
  watch_.EndWork();
  // The domain can read them, and those of a reset tell what it wrote before.
  if (answered) std::fill_n(order_page_, count, Order{});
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
