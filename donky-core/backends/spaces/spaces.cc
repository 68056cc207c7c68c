#include "donky-core/backends/spaces/spaces.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>
#include <string>

#include "donky-core/backends/spaces/first-mappings.h"
#include "donky-core/backends/spaces/page-tables.h"
#include "donky-core/backends/spaces/reverter.h"
#include "donky-core/backends/spaces/runner.h"
#include "donky-core/backends/spaces/written-pages.h"
#include "donky-core/monitor/quota.h"

namespace donky {
namespace spaces {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

Order MapOrder(const FileMapping& mapping, Backend::Source source, int prot,
               size_t file = 0) {
  return {SYS_mmap,
          {mapping.range.begin, mapping.range.size(),
           static_cast<uint64_t>(prot), static_cast<uint64_t>(source.flags()),
           kOrdersFile + file, mapping.offset}};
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
      : space_(launch.space), page_tables_(launch.space, launch.memory_limit) {}

  bool Start(const Launch& launch, donky_error* error) {
    if (SoftLimit(RLIMIT_AS) < space_.arena().size()) {
      return FailErrno(error, ENOMEM,
                       "reserve address space for a domain (see ulimit -v)");
    }
    if (!process_.Start(launch, error)) return false;
    if (launch.code_key) code_gate_ = process_.link().code_gate;
    return true;
  }

  uintptr_t gate() const override { return process_.link().gate; }
  uintptr_t notify_gate() const override { return process_.link().notify_gate; }
  uintptr_t futex_gate() const override { return process_.link().futex_gate; }
  uintptr_t code_gate() const override { return code_gate_; }

  Runner* AddRunner(const ContextLayout& layout, int bridge_fd, void* area,
                    donky_error* error) override {
    Reservation task;
    if (!TaskQuota().Take(1, &task, error)) return nullptr;
    // The domain has a say in where a context goes, and its tables outlast it.
    if (!CountTables({layout.signal_stack.begin, layout.bridge.end})) {
      FailErrno(error, errno, "start a thread for the domain");
      return nullptr;
    }
    std::vector<int> files{bridge_fd};
    std::vector<Order> orders;
    if (!started_) {
      LayOut(&orders, &files);
      if (!process_.AwaitStart(error)) return nullptr;
      started_ = true;
      first_clone_ = CloneOrder(layout);
    }
    orders.insert(orders.end(),
                  {
                      MapOrder({layout.signal_stack}, {}, kReadWrite),
                      MapOrder({layout.bridge}, {bridge_fd, true}, kReadWrite),
                      CloneOrder(layout),
                  });
    if (!Reserve({layout.gap.begin, layout.bridge.end}) ||
        !process_.Run(orders, files)) {
      FailErrno(error, errno, "start a thread for the domain");
      return nullptr;
    }
    runners_.push_back(std::make_unique<ThreadRunner>(
        &process_, static_cast<Control*>(area), std::move(task)));
    return runners_.back().get();
  }

  void RemoveRunner(const Runner* runner) override {
    std::erase_if(runners_,
                  [runner](const auto& each) { return each.get() == runner; });
  }

  bool Map(std::span<const FileMapping> mappings, Source source,
           int prot) override {
    if (!started_) {
      for (const FileMapping& mapping : mappings) {
        sources_.push_back({mapping, source.fd});
      }
      return true;
    }
    has_had_views_ |= source.shared;
    UniqueFd read_only;
    if (source.shared && (prot & PROT_WRITE) == 0) {
      read_only = ReopenReadOnly(source.fd);
      if (!read_only) return false;
      source.fd = read_only.get();
    }
    std::vector<Order> orders;
    for (const FileMapping& mapping : mappings) {
      if (!Reserve(mapping.range)) return false;
      orders.push_back(MapOrder(mapping, source, prot));
    }
    return process_.Run(orders, {&source.fd, source.fd < 0 ? 0U : 1U});
  }

  bool Protect(Range range, int prot) override {
    if (!started_) return CountTables(range);
    const bool writable = (prot & PROT_WRITE) != 0;
    return Reserve(range) &&
           (!huge_pages_ || writable || Advise(range, MADV_NOHUGEPAGE)) &&
           process_.Defer(ProtectOrder(range, prot)) &&
           (!huge_pages_ || !writable || Advise(range, MADV_HUGEPAGE)) &&
           (prot == PROT_NONE || CountTables(range));
  }

  bool Discard(Range range) override { return Advise(range, MADV_DONTNEED); }

  bool PrepareRevert(std::span<const FileMapping> saved, int fd) override {
    reverter_.emplace(process_.link().data, saved);
    const std::vector<Order> orders = reverter_->FirstOrders();
    return !orders.empty() && WrittenPages(process_.pid(), {}) &&
           process_.Run(orders, {&fd, 1});
  }

  // The first context's thread has ended, and there is no other.
  bool Revert(std::span<const Range> ranges) override {
    // The advice for them would outlast the reset.
    if (huge_pages_) return false;
    const auto written = WrittenPages(process_.pid(), ranges);
    // Its stack has been written, whatever it did.
    if (!reverter_ || !written || written->empty()) return false;
    std::vector<Order> orders = reverter_->Revert(*written, space_);
    orders.push_back(first_clone_);
    if (!process_.Run(orders)) return false;
    runners_.front()->TakeNewThread();
    return true;
  }

  bool AllowHugePages() override { return huge_pages_ = true; }
  void SplitHugePage(Range page) override { Advise(page, MADV_COLD); }

  // Without a view, all that the dying space can still write is its own memory
  // and the doorbells.
  void Halt() override {
    process_.Kill();
    for (const auto& runner : runners_) runner->Interrupt();
    if (std::exchange(has_had_views_, false)) process_.AwaitEnd();
  }

  std::optional<Stop> Lost() const override {
    if (!process_.HasDied()) return std::nullopt;
    return Stop{process_.fate()};
  }

  Nanos CpuTime() const override { return process_.CpuTime(); }
  size_t Footprint() const override { return process_.Footprint(); }

 private:
  bool Advise(Range range, uint64_t advice) {
    return Reserve(range) &&
           process_.Defer({SYS_madvise, {range.begin, range.size(), advice}});
  }

  bool HasCodeKey(int prot) const {
    return code_gate_ != 0 && prot == (kReadWrite | PROT_EXEC);
  }

  Order ProtectOrder(Range range, int prot) const {
    return {code_gate_ != 0 ? SYS_pkey_mprotect : SYS_mprotect,
            {range.begin, range.size(), static_cast<uint64_t>(prot),
             HasCodeKey(prot) ? uint64_t{kCodeKey} : 0}};
  }

  void LayOut(std::vector<Order>* orders, std::vector<int>* files) {
    FirstMappings first(space_, std::exchange(sources_, {}));
    for (const auto& [mapping, fd, prot] : first.runs) {
      const auto file =
          static_cast<size_t>(std::ranges::find(*files, fd) - files->begin());
      if (fd >= 0 && file == files->size()) files->push_back(fd);
      orders->push_back(MapOrder(mapping, {fd}, prot, file));
      if (HasCodeKey(prot))
        orders->push_back(ProtectOrder(mapping.range, prot));
    }
    unmapped_ = std::move(first.unmapped);
  }

  // Maps what was left unmapped around `range`.
  bool Reserve(Range range) {
    bool ordered = true;
    std::erase_if(unmapped_, [&](Range gap) {
      if (gap.end <= range.begin || range.end <= gap.begin) return false;
      ordered = ordered && process_.Defer(MapOrder({gap}, {}, PROT_NONE));
      return true;
    });
    return ordered;
  }

  bool CountTables(Range range) {
    page_tables_.Count(range);
    if (!page_tables_.OverLimit()) return true;
    if (!Map(page_tables_.Reclaim(), {}, PROT_NONE)) return false;
    // Only read-only pages, which are not charged, can be this many.
    errno = ENOMEM;
    return !page_tables_.OverLimit();
  }

  const AddressSpace& space_;
  // Whether it has had its first context.
  bool started_ = false;
  // What has been mapped before that. Their files are still open.
  std::vector<FirstMappings::Run> sources_;
  std::vector<Range> unmapped_;
  bool has_had_views_ = false;
  bool huge_pages_ = false;
  PageTables page_tables_;
  uintptr_t code_gate_ = 0;
  Order first_clone_{};
  std::optional<Reverter> reverter_;
  // They go after the process has been killed.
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

void AwaitEndedSpaces() {
  if (const auto link = spaces::TemplateLink::Current()) link->Reap();
}

std::unique_ptr<Backend> LaunchSpaces(const Launch& launch,
                                      donky_error* error) {
  auto space = std::make_unique<spaces::Space>(launch);
  if (!space->Start(launch, error)) return nullptr;
  return space;
}

}  // namespace donky
