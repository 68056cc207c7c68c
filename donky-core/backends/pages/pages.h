// `pages`: in the process, with every domain but one stashed. The host's own
// memory stays open to the one that runs.
#ifndef DONKY_BACKENDS_PAGES_PAGES_H_
#define DONKY_BACKENDS_PAGES_PAGES_H_

#include "donky-core/monitor/backend.h"

namespace donky {

bool CheckPages(const char* helper_directory, donky_error* error);
std::unique_ptr<Backend> LaunchPages(const Launch& launch, donky_error* error);

}  // namespace donky

#endif  // DONKY_BACKENDS_PAGES_PAGES_H_
