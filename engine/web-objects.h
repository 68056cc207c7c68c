// Tells a web object from a script's own. Both are ordinary objects to V8, but
// a web object's state is private, and a copy of its properties would be empty.
#ifndef DONKY_ENGINE_WEB_OBJECTS_H_
#define DONKY_ENGINE_WEB_OBJECTS_H_

#include "engine/values.h"

namespace donky {

// One serves for one copy, and remembers the last class that was a script's.
class WebObjects {
 public:
  // Sets `name` to the tag of the runtime's class that `object` inherits from,
  // or leaves it empty if there is none. It runs no script, and may throw.
  bool FindClass(v8::Local<v8::Object> object, String* name);

 private:
  v8::Global<v8::Object> harmless_;
};

// The name, or undefined.
MaybeValue WebClassOf(v8::Local<v8::Object> object);

}  // namespace donky

#endif  // DONKY_ENGINE_WEB_OBJECTS_H_
