#ifndef DONKY_NODE_ADDON_BINDING_HELD_CONTEXT_H_
#define DONKY_NODE_ADDON_BINDING_HELD_CONTEXT_H_

#include <memory>

#include "donky/donky.h"

namespace donky {

struct ReleaseContext {
  void operator()(donky_context* context) const {
    donky_context_release(context);
  }
};

// A context that this thread has acquired or adopted, or null.
using HeldContext = std::unique_ptr<donky_context, ReleaseContext>;

}  // namespace donky

#endif  // DONKY_NODE_ADDON_BINDING_HELD_CONTEXT_H_
