// Reads the last lines of a text that the runtime has rewritten, which say what
// has moved. runtime/typescript/moved.ts writes them, and has their format.
#ifndef DONKY_ENGINE_ERRORS_MOVED_H_
#define DONKY_ENGINE_ERRORS_MOVED_H_

#include "engine/values.h"
#include "v8-call-sites.h"

namespace donky {

// It looks only at the last two characters.
bool MayHaveMoves(String source);

// Gives `place` the line and column that it had before each rewriting.
void UndoMoves(String source, v8::call_sites::Place* place);

bool Mentions(String source, std::string_view text);

}  // namespace donky

#endif  // DONKY_ENGINE_ERRORS_MOVED_H_
