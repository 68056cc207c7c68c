// Most of a start is waiting for other processes, and the constructor of a
// tenant cannot do anything else meanwhile. So while an event loop keeps
// starting like tenants, other threads start the next ones ahead of it. A spare
// is an ordinary new domain that has run no tenant's script.
#ifndef DONKY_NODE_ADDON_BINDING_SPARES_H_
#define DONKY_NODE_ADDON_BINDING_SPARES_H_

#include <array>
#include <functional>
#include <map>

#include "node-addon/binding/channel.h"

namespace donky {

// For one thread.
class Spares {
 public:
  // Returns null if it fails. Any thread may call it, until End() has returned.
  using Make = std::function<std::shared_ptr<Channel>(donky_error*)>;

  // Functions of one kind must make like channels.
  struct Kind {
    const donky_snapshot* snapshot;
    std::array<uint64_t, 5> options;

    auto operator<=>(const Kind&) const = default;
  };

  // Returns what `make` would.
  std::shared_ptr<Channel> Take(const Kind& kind, const Make& make,
                                donky_error* error);

  // These destroy spares, wait for their threads to leave off, and forget the
  // starts so far.
  void End();
  void EndClonesOf(const donky_snapshot* snapshot);
  // The limits are the whole process's, so this ends other threads' spares too.
  void GiveWay();

 private:
  class Supply;

  // The starts of one kind, each soon after the last.
  struct Series {
    Time last_start;
    int starts = 0;
    std::shared_ptr<Supply> supply;

    void EndSupply();
  };

  // Null if too many other kinds have a series.
  Series* SeriesOf(const Kind& kind);
  void EndIf(const std::function<bool(const Kind&, const Series&)>& is_over);

  std::map<Kind, Series> series_;
};

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_SPARES_H_
