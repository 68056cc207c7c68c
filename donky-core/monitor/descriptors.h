// A domain's table of descriptors. Its numbers mean nothing to the kernel, so a
// domain cannot name a file of the host's or of another domain's.
#ifndef DONKY_MONITOR_DESCRIPTORS_H_
#define DONKY_MONITOR_DESCRIPTORS_H_

#include <memory>
#include <string>
#include <vector>

#include "donky-core/monitor/account.h"
#include "donky-core/monitor/mutex.h"

namespace donky {

// A call in progress holds a reference, so closing the file on another thread
// cannot make the kernel's number mean something else in the middle of it.
struct OpenFile {
  Reservation reservation;
  UniqueFd fd;
  std::string path;
  // As the domain gave them.
  int flags = 0;
};

class Descriptors : Immovable {
 public:
  // Below this are the standard streams, which are not files.
  static constexpr int kFirst = 3;
  static constexpr size_t kLimit = 256;

  // Takes the lowest free number, before the file is opened, so that a full
  // table creates and truncates nothing. Returns -EMFILE if there is none.
  int Reserve();
  // Gives a reserved number its file, or frees the number if `file` is null.
  void Settle(int number, std::shared_ptr<const OpenFile> file);

  // Null unless `number` is open.
  std::shared_ptr<const OpenFile> Find(int number) const;
  bool Close(int number);
  void Clear();

 private:
  struct Slot {
    bool taken = false;
    std::shared_ptr<const OpenFile> file;
  };

  mutable Mutex mutex_;
  std::vector<Slot> slots_ GUARDED_BY(mutex_);
};

}  // namespace donky

#endif  // DONKY_MONITOR_DESCRIPTORS_H_
