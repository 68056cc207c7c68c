// `keys`: in the process, each seated domain on a protection key of its own.
#ifndef DONKY_BACKENDS_KEYS_KEYS_H_
#define DONKY_BACKENDS_KEYS_KEYS_H_

#include "donky-core/monitor/backend.h"

namespace donky {

bool CheckKeys(const char* helper_directory, donky_error* error);
std::unique_ptr<Backend> LaunchKeys(const Launch& launch, donky_error* error);

}  // namespace donky

#endif  // DONKY_BACKENDS_KEYS_KEYS_H_
