// A domain in the host's own address space: what `keys` and `pages` share.
#ifndef DONKY_BACKENDS_IN_PROCESS_IN_PROCESS_H_
#define DONKY_BACKENDS_IN_PROCESS_IN_PROCESS_H_

#include "donky-core/backends/in-process/seating.h"
#include "donky-core/monitor/backend.h"

namespace donky {

// The seat of a domain that runs with the host's own rights. Any other seat is
// a protection key.
constexpr int kKeylessSeat = -1;

std::unique_ptr<Backend> LaunchInProcess(const Launch& launch, Seating* seating,
                                         bool keyed, donky_error* error);

// The weight for a Seating: a third of the process's mappings. Node aborts if
// it cannot have one.
size_t MappingBudget();

}  // namespace donky

#endif  // DONKY_BACKENDS_IN_PROCESS_IN_PROCESS_H_
