// A domain's memory: the record of its pages, and the backend that keeps the
// real pages in step with it. The caller holds the domain's mutex, except to
// ask for the count, the arena, the backend or the latest growth.
#ifndef DONKY_MONITOR_MEMORY_H_
#define DONKY_MONITOR_MEMORY_H_

#include <map>

#include "donky-core/monitor/backend.h"

namespace donky {

class Memory : Immovable {
 public:
  using Verdict = AddressSpace::Verdict;

  // Where a region is attached.
  struct View {
    Range range;
    // Otherwise the pages were free, and are free again afterwards.
    bool replaces_own_pages;
    int prot = 0;
  };

  Memory(Range arena, std::shared_ptr<Account> account, bool in_host);

  // These fail with DONKY_MEMORY_LIMIT or DONKY_LIMIT if there is no room.
  bool Launch(const BackendType& type, const Launch& launch,
              donky_error* error);
  bool Place(Range range, const AddressSpace::Page& page, donky_error* error);
  // Gives an empty record the pages and the pieces of an earlier one.
  bool Assign(std::span<const AddressSpace::Region> regions,
              donky_error* error);
  // Makes the real pages accessible, before the first context is added.
  bool Open(donky_error* error);
  bool FindFreeRange(size_t size, uintptr_t* address, donky_error* error) const;
  Runner* AddRunner(const ContextLayout& layout, int bridge_fd, void* area,
                    donky_error* error);

  // After Runner::End(). Returns false as Serve() does.
  bool RemoveRunner(const ContextLayout& layout, const Runner* runner);

  // mmap, munmap, mprotect and madvise, on the domain's own pages. Returns
  // false, with errno set, if the domain must not run again.
  bool Serve(uint32_t number, const donky_words& in, int64_t* result);

  // Returns to `loaded`, an earlier record, and to what was mapped under its
  // pages. It fails if any has been mapped afresh, and may then be half done.
  bool Rewind(std::span<const AddressSpace::Region> loaded);

  // How the domain's latest request for more memory went.
  Verdict last_growth() const { return last_growth_; }
  void ForgetGrowth() {
    last_growth_.store(Verdict::kDone, std::memory_order_relaxed);
  }
  bool ExplainShortage(Verdict verdict, donky_error* error) const;

  // Sets aside inaccessible pages for a region: at `at`, or anywhere for 0.
  const View* Attach(donky_id region, uintptr_t at, size_t size,
                     donky_error* error);
  // For attached regions. They return false as Serve() does.
  bool Show(donky_id region, int fd, int prot);
  bool Detach(donky_id region, bool by_domain);
  const std::map<donky_id, View>& views() const { return views_; }

  size_t used() const { return account_->used(); }
  const AddressSpace& space() const { return space_; }
  Backend* backend() const { return backend_.get(); }
  // For memory that is about to be destroyed.
  std::unique_ptr<Backend> TakeBackend() { return std::move(backend_); }

 private:
  int64_t Mmap(const donky_words& in, int prot);
  int64_t Apply(AddressSpace::Effect effect, Range range, bool empties);
  void AllowHugePages();
  void SplitHugePagesAround(Range range);
  bool Clear(Range range);
  bool Protect(Range range);

  std::shared_ptr<Account> account_;
  AddressSpace space_;
  std::unique_ptr<Backend> backend_;
  std::map<donky_id, View> views_;
  bool broken_ = false;
  bool allows_huge_pages_ = false;
  std::atomic<Verdict> last_growth_ = Verdict::kDone;
};

}  // namespace donky

#endif  // DONKY_MONITOR_MEMORY_H_
