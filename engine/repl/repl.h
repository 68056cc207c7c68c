#ifndef DONKY_ENGINE_REPL_REPL_H_
#define DONKY_ENGINE_REPL_REPL_H_

namespace donky::repl {

// For a plain `eval`, which may assign to a constant of REPL mode. See
// runtime/repl/constants.ts. Returns false if it has thrown.
bool BeforeScript();

}  // namespace donky::repl

#endif  // DONKY_ENGINE_REPL_REPL_H_
