// Most of a start is waiting for other processes, and the constructor of a
// tenant cannot do anything else meanwhile. So while an event loop starts like
// tenants in quick succession, other threads start the next ones ahead of it.
// A spare is an ordinary new domain that has never been called.
#ifndef DONKY_NODE_ADDON_BINDING_SPARES_H_
#define DONKY_NODE_ADDON_BINDING_SPARES_H_

#include <functional>
#include <string>

#include "node-addon/binding/channel.h"

namespace donky {

// For one thread.
class Spares {
 public:
  // Returns null if it fails. Any thread may call it, until End() has returned.
  using Make = std::function<std::shared_ptr<Channel>(donky_error*)>;

  // Returns what `make` would. Functions with the same `kind` must make like
  // channels.
  std::shared_ptr<Channel> Take(const std::string& kind, const Make& make,
                                donky_error* error);

  // Destroys the spares, and waits for their threads to leave off. Returns
  // whether there was a burst.
  bool End();

 private:
  struct Burst;

  std::string last_kind_;
  Time last_start_;
  // How many quick starts of that kind have come in a row.
  int run_ = 0;
  std::shared_ptr<Burst> burst_;
};

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_SPARES_H_
