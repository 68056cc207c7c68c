// The pages of an arena that only its domain may use. They are in one of three
// states.
//
//   open     Those of the working set have the protection in the record, and
//            the group's key. The rest are as if stashed.
//   closed   The group has lost its keys, and the pages are inaccessible. They
//            keep their old key, which stops their mappings from merging, so
//            neither closing nor restoring them makes or frees a mapping.
//   stashed  They are inaccessible, and have merged into a few mappings.
//
// Only open pages have a protection to keep up. The others get theirs from the
// record when they are next opened.
#ifndef DONKY_BACKENDS_IN_PROCESS_PRIVATE_PAGES_H_
#define DONKY_BACKENDS_IN_PROCESS_PRIVATE_PAGES_H_

#include "donky-core/backends/in-process/holes.h"
#include "donky-core/backends/in-process/key-group.h"
#include "donky-core/backends/in-process/working-set.h"
#include "donky-core/monitor/backend.h"

namespace donky {

class PrivatePages : Immovable {
 public:
  // Under `pages` there is no `group`, and no page is public.
  PrivatePages(const Launch& launch, const KeyGroup* group);

  // All that lies above the public pages.
  Range range() const { return range_; }
  bool open() const { return open_; }
  bool stashed() const { return stashed_; }
  // Whether they are open, and have been ever since they first were.
  bool undisturbed() const { return open_ && closings_ == 0; }
  uint64_t closings() const { return closings_; }

  // Between two domains, for open pages whose keys the caller holds. Gives each
  // the protection in `regions`, whatever it had.
  bool Reprotect(std::span<const AddressSpace::Region> regions) const;
  // For the next domain of the arena, whose record has those regions.
  void Follow(const AddressSpace& space) { space_ = &space; }

  // While no thread is in the domain. The two may run at once.
  void Close();
  void Stash();

  // For the rest, the caller holds the domain's mutex. They set errno if they
  // fail. For the first three, the caller has also entered the domain.
  bool Open();
  bool Protect(Range range, int prot);
  // Returns false if the working set had `address` already.
  bool Widen(uintptr_t address);

  // The record has changed at `range`, and the real pages are about to.
  bool NoteChange(Range range);
  // For a page that must never fault while the rest are open.
  void Hold(uintptr_t address) { working_set_.Hold(address); }
  // See Backend. Only open pages have the advice for them.
  void AllowHugePages() { huge_pages_ = true; }
  // Stashes them for the last time, and leaves no guard page among them.
  bool Abandon();
  // How many mappings stashing would save. MappingQuota() counts the rest.
  size_t CountExtraMappings() const;

 private:
  struct Run {
    Range range;
    int prot;
  };

  void FindRuns();
  bool OpenRuns(Range within);
  bool Apply(Range range, int prot) const;
  void Shut(int key);

  const AddressSpace* space_;
  const KeyGroup* const group_;
  const Range range_;
  const bool has_code_key_;
  // A named group is there to spare its members evictions.
  const bool is_often_evicted_;
  std::atomic<bool> open_ = false;
  std::atomic<bool> stashed_ = true;
  std::atomic<bool> huge_pages_ = false;
  std::atomic<uint64_t> closings_ = 0;
  Holes holes_;
  WorkingSet working_set_;
  // What is accessible. Empty once the record has changed.
  std::vector<Run> runs_;
};

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_PRIVATE_PAGES_H_
