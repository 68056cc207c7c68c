// A domain's table of descriptors. Its numbers mean nothing to the kernel, so a
// domain cannot name a file of the host's or of another domain's.
#ifndef DONKY_MONITOR_DESCRIPTORS_H_
#define DONKY_MONITOR_DESCRIPTORS_H_

#include <cerrno>
#include <map>
#include <memory>
#include <string>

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
  int Reserve() {
    const Lock lock(mutex_);
    if (files_.size() == kLimit) return -EMFILE;
    int number = kFirst;
    while (!files_.try_emplace(number).second) number++;
    return number;
  }

  // Gives a reserved number its file, or frees the number if `file` is null.
  void Settle(int number, std::shared_ptr<const OpenFile> file) {
    const Lock lock(mutex_);
    if (file == nullptr) {
      files_.erase(number);
    } else {
      files_[number] = std::move(file);
    }
  }

  // Null unless `number` is open.
  std::shared_ptr<const OpenFile> Find(int number) const {
    const Lock lock(mutex_);
    return files_.contains(number) ? files_.at(number) : nullptr;
  }

  // Returns the file, or null, so that the slow part is outside the lock.
  std::shared_ptr<const OpenFile> Close(int number) {
    const Lock lock(mutex_);
    if (!files_.contains(number) || files_[number] == nullptr) return nullptr;
    return std::move(files_.extract(number).mapped());
  }

  void Clear() {
    const Lock lock(mutex_);
    files_.clear();
  }

 private:
  mutable Mutex mutex_;
  // Null for a number that is only reserved.
  std::map<int, std::shared_ptr<const OpenFile>> files_ GUARDED_BY(mutex_);
};

}  // namespace donky

#endif  // DONKY_MONITOR_DESCRIPTORS_H_
