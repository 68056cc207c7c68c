#include "donky-core/backends/spaces/spaces.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <string>

#include "donky-core/backends/spaces/page-tables.h"
#include "donky-core/backends/spaces/runner.h"
#include "donky-core/monitor/quota.h"

namespace donky {
namespace spaces {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

Order MapOrder(const FileMapping& mapping, Backend::Source source, int prot) {
  return {
      SYS_mmap,
      {mapping.range.begin, mapping.range.size(), static_cast<uint64_t>(prot),
       static_cast<uint64_t>(source.flags()), kOrdersFile, mapping.offset}};
}

Order CloneOrder(const ContextLayout& layout) {
  constexpr uint64_t kFlags = CLONE_VM | CLONE_FS | CLONE_FILES |
                              CLONE_SIGHAND | CLONE_THREAD |
                              CLONE_PARENT_SETTID;
  const uintptr_t thread = layout.bridge.begin +
                           offsetof(donky_bridge, backend) +
                           offsetof(Control, thread);
  return {SYS_clone,
          {kFlags, layout.signal_stack.begin + kFirstStackOffset, thread, 0, 0,
           layout.bridge.begin}};
}

// A shared mapping of the result can never be made writable.
UniqueFd ReopenReadOnly(int fd) {
  const std::string path = "/proc/thread-self/fd/" + std::to_string(fd);
  return UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

class Space final : public Backend {
 public:
  explicit Space(const Launch& launch)
      : page_tables_(launch.space, launch.memory_limit) {}

  bool Start(const Launch& launch, donky_error* error) {
    if (!process_.Start(launch, error)) return false;
    if (launch.code_key) code_gate_ = process_.link().code_gate;
    const FileMapping arena{launch.space.arena()};
    return Map({&arena, 1}, {}, PROT_NONE) ||
           FailErrno(error, errno,
                     "reserve address space for a domain (see ulimit -v)");
  }

  uintptr_t gate() const override { return process_.link().gate; }
  uintptr_t notify_gate() const override { return process_.link().notify_gate; }
  uintptr_t code_gate() const override { return code_gate_; }

  Runner* AddRunner(const ContextLayout& layout, int bridge_fd, void* area,
                    donky_error* error) override {
    Reservation task;
    if (!TaskQuota().Take(1, &task, error)) return nullptr;
    const Order orders[] = {
        MapOrder({layout.signal_stack}, {}, kReadWrite),
        MapOrder({layout.bridge}, {bridge_fd, true}, kReadWrite),
        CloneOrder(layout),
    };
    if (!process_.Run(orders, bridge_fd)) {
      FailErrno(error, errno, "start a thread for the domain");
      return nullptr;
    }
    runners_.push_back(std::make_unique<ThreadRunner>(
        &process_, static_cast<Control*>(area), std::move(task)));
    return runners_.back().get();
  }

  bool Map(std::span<const FileMapping> mappings, Source source,
           int prot) override {
    UniqueFd read_only;
    if (source.shared && (prot & PROT_WRITE) == 0) {
      read_only = ReopenReadOnly(source.fd);
      if (!read_only) return false;
      source.fd = read_only.get();
    }
    std::vector<Order> orders;
    for (const FileMapping& mapping : mappings) {
      orders.push_back(MapOrder(mapping, source, prot));
    }
    return process_.Run(orders, source.fd);
  }

  bool Protect(Range range, int prot) override {
    Order order{SYS_mprotect,
                {range.begin, range.size(), static_cast<uint64_t>(prot)}};
    if (code_gate_ != 0) {
      order.number = SYS_pkey_mprotect;
      order.arguments[3] = prot == (kReadWrite | PROT_EXEC) ? kCodeKey : 0;
    }
    return process_.Defer(order) && (prot == PROT_NONE || CountTables(range));
  }

  bool Discard(Range range) override {
    return process_.Defer(
        {SYS_madvise, {range.begin, range.size(), MADV_DONTNEED}});
  }

  void Halt() override {
    process_.Kill();
    for (const auto& runner : runners_) runner->Interrupt();
  }

  std::optional<Stop> Lost() const override {
    if (!process_.HasDied()) return std::nullopt;
    return Stop{process_.fate()};
  }

  Nanos CpuTime() const override { return process_.CpuTime(); }

 private:
  bool CountTables(Range range) {
    page_tables_.Count(range);
    if (!page_tables_.OverLimit()) return true;
    if (!Map(page_tables_.Reclaim(), {}, PROT_NONE)) return false;
    // Only read-only pages, which are not charged, can be this many.
    errno = ENOMEM;
    return !page_tables_.OverLimit();
  }

  PageTables page_tables_;
  uintptr_t code_gate_ = 0;
  // Their tasks go back to the quota only after the process has gone.
  std::vector<std::unique_ptr<ThreadRunner>> runners_;
  Process process_;
};

}  // namespace
}  // namespace spaces

bool CheckSpaces(const char* helper_directory, donky_error* error) {
  return spaces::TemplateLink::Get(helper_directory, error) != nullptr;
}

bool SpacesHaveCodeKey(const char* helper_directory, donky_error* error) {
  const auto link = spaces::TemplateLink::Get(helper_directory, error);
  return link != nullptr && link->code_gate != 0;
}

std::unique_ptr<Backend> LaunchSpaces(const Launch& launch,
                                      donky_error* error) {
  auto space = std::make_unique<spaces::Space>(launch);
  if (!space->Start(launch, error)) return nullptr;
  return space;
}

}  // namespace donky
