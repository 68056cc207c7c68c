// `spaces`: each domain in an address space of its own, which shares only its
// bridges and regions. This is the host's half; template.cc starts the other.
#ifndef DONKY_BACKENDS_SPACES_SPACES_H_
#define DONKY_BACKENDS_SPACES_SPACES_H_

#include "donky-core/monitor/backend.h"

namespace donky {

bool CheckSpaces(const char* helper_directory, donky_error* error);
bool SpacesHaveCodeKey(const char* helper_directory, donky_error* error);
void AwaitEndedSpaces();
std::unique_ptr<Backend> LaunchSpaces(const Launch& launch, donky_error* error);

}  // namespace donky

#endif  // DONKY_BACKENDS_SPACES_SPACES_H_
