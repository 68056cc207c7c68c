#include "engine/errors/where.h"

namespace donky {

String Where(CallId /*call*/) { return Text(""); }

void ForgetStop() {}
void InstallStacks() {}

}  // namespace donky
