// The threads that run engines in the background. Work never waits for one, so
// a busy tenant holds up neither the others nor libuv's pool, and the kernel
// shares the cores out. A tenant needs at most one, and only while it runs.
#ifndef DONKY_NODE_ADDON_BINDING_THREADS_H_
#define DONKY_NODE_ADDON_BINDING_THREADS_H_

#include <functional>

namespace donky {

inline constexpr char kNoThread[] = "the process cannot start another thread";

// Returns false if no thread is idle and none can be started.
bool RunOnThread(std::function<void()> work);

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_THREADS_H_
