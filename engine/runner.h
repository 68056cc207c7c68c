// Carries out the host's requests in the tenant's context.
#ifndef DONKY_ENGINE_RUNNER_H_
#define DONKY_ENGINE_RUNNER_H_

#include "donky/guest.h"

namespace donky {

// Runs one turn, and replaces `words` with those of its outcome.
void Serve(uint32_t request, donky_words* words);

}  // namespace donky

#endif  // DONKY_ENGINE_RUNNER_H_
