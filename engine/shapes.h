// What the codec remembers about shapes between messages. V8's API takes about
// 50 ns to get or add one property, which would be most of the time to copy a
// plain object. Both tables have a fixed size.
//
// A *shape* is the bytes of a list of keys, as in a message: their count, and
// each with its length. The caller has checked them.
#ifndef DONKY_ENGINE_SHAPES_H_
#define DONKY_ENGINE_SHAPES_H_

#include "engine/values.h"

namespace donky::shapes {

inline std::string_view CharsOf(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

String KeyOf(Bytes shape, size_t index);

// For making objects. A template is slow to make, so a shape gets one only when
// it comes a second time. `hash` is any hash of the shape.
v8::Local<v8::DictionaryTemplate> TemplateOf(Bytes shape, uint32_t hash);

// The rest is for reading objects. An object has a *plain layout* if V8 gives
// it the same hidden class as an instance of its shape's template, as it does
// for a literal or a result of JSON.parse(). Its properties are then known to
// be enumerable data, held in the object itself in the order of their keys.

// Whether it holds nothing but its properties, as a class's instance does.
bool IsOrdinary(v8::Local<v8::Object> object);

struct Layout {
  // Empty unless the object is known to have a plain layout. It is good until
  // the next call of Examine().
  Bytes shape;
  // Whether to call Examine(). Its hidden class has come a second time.
  bool wanted = false;
};

// `object` must be ordinary.
Layout LayoutOf(v8::Local<v8::Object> object);

// Finds out whether `object`, whose properties have `values`, has a plain
// layout.
void Examine(v8::Local<v8::Object> object, Bytes shape,
             std::span<MaybeValue> values);

// Reads an object with a plain layout, while a script may change the object.
class Fields {
 public:
  explicit Fields(v8::Local<v8::Object> object);

  // Empty if the object no longer has the layout.
  Value At(size_t index) const;

 private:
  v8::Local<v8::Object> object_;
  Value hidden_class_;
};

}  // namespace donky::shapes

#endif  // DONKY_ENGINE_SHAPES_H_
