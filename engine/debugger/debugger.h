// What the rest of the engine knows of the debugger. Until the host sends a
// command there is no inspector, and each of these does next to nothing.
#ifndef DONKY_ENGINE_DEBUGGER_DEBUGGER_H_
#define DONKY_ENGINE_DEBUGGER_DEBUGGER_H_

#include "engine/values.h"

namespace donky::debugger {

// Call it once, in the tenant's context.
void Install();

// For a call of RequestKind.inspect. Carries out the command of that number.
void Serve(uint64_t command);

// Ends every session and profile, for a domain that is about to be saved.
void Forget();

// V8 calls a module's function in order to link it. That is not yet its first
// statement, so a break on start waits until `linking` is false again.
void SetLinking(bool linking);

// Shows the clients what nothing has caught.
void ShowUncaught(Value thrown);

// These are natives. runtime/types/debugger.d.ts describes them.
void ShowInConsole(String method, v8::Local<v8::Array> values);
void ShowContext(v8::Local<v8::Object> global);

}  // namespace donky::debugger

#endif  // DONKY_ENGINE_DEBUGGER_DEBUGGER_H_
