// The host's view of the bridge. The domain can change it at any moment, so it
// is only ever copied.
#ifndef DONKY_MONITOR_BRIDGE_H_
#define DONKY_MONITOR_BRIDGE_H_

#include <string>

#include "donky-core/monitor/base.h"

namespace donky {

class Bridge : Immovable {
 public:
  Bridge() = default;
  ~Bridge();

  // Returns the file from which the backend maps the domain's view.
  UniqueFd Open(donky_error* error);

  void Send(const donky_message& message) { view_->message = message; }
  donky_message Receive() const;

  bool Write(const void* from, size_t size);
  bool Read(void* to, size_t size) const;

  // As one line of printable ASCII.
  std::string LastWords() const;

  void* backend_area() const { return view_->backend; }

 private:
  donky_bridge* view_ = nullptr;
};

}  // namespace donky

#endif  // DONKY_MONITOR_BRIDGE_H_
