// A domain's open files, and the system calls that the monitor makes for it.
#ifndef DONKY_FILTER_FILES_H_
#define DONKY_FILTER_FILES_H_

#include "donky-core/filter/descriptors.h"
#include "donky-core/filter/filter.h"
#include "donky-core/monitor/bridge.h"

namespace donky {

// Any thread may use it. Destroying it closes every file.
class Files : Immovable {
 public:
  // Copies the call's arguments out of `in` and `bridge`, asks `filter`, and
  // makes the call with the same copy. Returns its result, or -errno. A null
  // filter denies all but close(). No lock may be held: it runs host code.
  int64_t Serve(const Filter* filter, donky_id domain, uint32_t number,
                const donky_words& in, Bridge* bridge);

  void CloseAll() { descriptors_.Clear(); }

 private:
  Descriptors descriptors_;
};

}  // namespace donky

#endif  // DONKY_FILTER_FILES_H_
