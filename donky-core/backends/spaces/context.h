// The threads of a space that run the domain's code.
#ifndef DONKY_BACKENDS_SPACES_CONTEXT_H_
#define DONKY_BACKENDS_SPACES_CONTEXT_H_

#include "donky-core/backends/spaces/protocol.h"

namespace donky::spaces {

// Installs the handlers that contexts need, and blocks their signals on this
// thread and the ones that descend from it. Returns -errno on failure.
long PrepareSignals();

// Takes kCodeKey for this process and its children. Returns the function with
// which a domain opens and closes it, or 0 if the CPU has no protection keys.
uintptr_t PrepareCodeKey();

// In filters.cc. For the template, and so for every thread of every space.
// agent.S adds the strict filter to each context. Returns -errno on failure.
long InstallOuterFilter();

// For a new space, before it has a context.
void ConfigureContexts(const TemplateCommand& command);

// What a domain calls to yield.
extern "C" void donky_gate();

// What a domain calls to ring its `notify` doorbell.
void Notify();

// The futex gate. It is no more than the filter allows to hijacked code.
long Futex(int* word, int operation, int value);

}  // namespace donky::spaces

#endif  // DONKY_BACKENDS_SPACES_CONTEXT_H_
