#ifndef DONKY_ENGINE_ERRORS_SYNTAX_H_
#define DONKY_ENGINE_ERRORS_SYNTAX_H_

#include "engine/values.h"

namespace donky {

// An error from compiling or linking has no frame in the script, so this gives
// it one.
void AddPosition(const v8::TryCatch& caught);

}  // namespace donky

#endif  // DONKY_ENGINE_ERRORS_SYNTAX_H_
