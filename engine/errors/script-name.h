#ifndef DONKY_ENGINE_ERRORS_SCRIPT_NAME_H_
#define DONKY_ENGINE_ERRORS_SCRIPT_NAME_H_

#include "engine/values.h"

namespace donky {

// The name under which the script of this ID was compiled, whatever its
// sourceURL comment says. It is empty for code from `eval`. Unless it was the
// last to be asked for, this looks through all scripts.
String CompiledNameOf(int script_id);

}  // namespace donky

#endif  // DONKY_ENGINE_ERRORS_SCRIPT_NAME_H_
