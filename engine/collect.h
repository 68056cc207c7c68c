// A clone copies each page that it writes. So work that V8 has put off at a
// snapshot would cost every clone the time, and copies of the pages. Neither
// function runs any of a script's code.
#ifndef DONKY_ENGINE_COLLECT_H_
#define DONKY_ENGINE_COLLECT_H_

namespace donky {

// Compiles the functions that wait for V8's baseline compiler.
void CompileForClones();

// Collects all garbage, and sweeps the heap.
void CollectForClones();

}  // namespace donky

#endif  // DONKY_ENGINE_COLLECT_H_
