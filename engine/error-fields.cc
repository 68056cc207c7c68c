#include "engine/error-fields.h"

#include <algorithm>
#include <tuple>

#include "engine/reader.h"
#include "engine/stop.h"

namespace donky {
namespace {

bool Accept(Bytes* bytes, std::string_view any_of) {
  if (bytes->empty() ||
      any_of.find(static_cast<char>(bytes->front())) == any_of.npos) {
    return false;
  }
  *bytes = bytes->subspan(1);
  return true;
}

// `tag`, perhaps padding, a string's tag, its size as a varint, and its bytes.
bool AcceptString(Bytes* bytes, std::string_view tag) {
  if (!Accept(bytes, tag)) return false;
  Accept(bytes, {"\0", 1});
  if (!Accept(bytes, "\"c")) return false;
  size_t size = 0;
  for (size_t i = 0; i < std::min<size_t>(5, bytes->size()); ++i) {
    size |= size_t{(*bytes)[i] & 127U} << (7 * i);
    if ((*bytes)[i] > 127) continue;
    if (i + 1 + size > bytes->size()) return false;
    *bytes = bytes->subspan(i + 1 + size);
    return true;
  }
  return false;
}

// Visits the own enumerable keys, until `visit` returns false.
template <typename Visit>
bool ForEachKey(v8::Local<v8::Object> object, Visit visit) {
  v8::Local<v8::Array> keys;
  if (!object
           ->GetOwnPropertyNames(CurrentContext(),
                                 static_cast<v8::PropertyFilter>(
                                     v8::ONLY_ENUMERABLE | v8::SKIP_SYMBOLS),
                                 v8::KeyConversionMode::kConvertToString)
           .ToLocal(&keys)) {
    return false;
  }
  for (uint32_t i = 0; i < keys->Length(); ++i) {
    v8::Local<v8::Name> key;
    if (Stopping() || !Read(ElementOf(keys, i), &key) || !visit(key)) {
      return false;
    }
  }
  return true;
}

bool Copy(v8::Local<v8::Object> from, v8::Local<v8::Name> key,
          v8::Local<v8::Object> to) {
  Value value;
  return !Stopping() && from->Get(CurrentContext(), key).ToLocal(&value) &&
         to->CreateDataProperty(CurrentContext(), key, value).IsJust();
}

class ErrorSearch {
 public:
  explicit ErrorSearch(bool (*can_copy)(Value)) : can_copy_(can_copy) {}

  v8::Local<v8::Array> Run(Value root) {
    Add(root);
    while (!unvisited_.empty() && !Stopping()) {
      const v8::Local<v8::Object> object = unvisited_[unvisited_.size() - 1];
      unvisited_.resize(unvisited_.size() - 1);
      Visit(object);
    }
    return v8::Array::New(isolate_, list_.data(), list_.size());
  }

 private:
  void Add(Value value) {
    v8::Local<v8::Object> object;
    if (!Is(value, &object) || value->IsProxy() || value->IsArrayBufferView() ||
        value->IsStringObject() ||
        seen_->Has(context_, value).FromMaybe(true)) {
      return;
    }
    std::ignore = seen_->Add(context_, value);
    unvisited_.push_back(object);
  }

  void AddAll(v8::Local<v8::Array> items) {
    for (uint32_t i = 0; i < items->Length(); ++i) Add(ElementOf(items, i));
  }

  bool AddProperty(v8::Local<v8::Object> object, v8::Local<v8::Name> key) {
    Value found;
    v8::Local<v8::Object> descriptor;
    Value value;
    if (object->GetOwnPropertyDescriptor(context_, key).ToLocal(&found) &&
        Is(found, &descriptor) &&
        descriptor->HasOwnProperty(context_, value_).FromMaybe(false) &&
        descriptor->Get(context_, value_).ToLocal(&value)) {
      Add(value);
    }
    return true;
  }

  void Visit(v8::Local<v8::Object> object) {
    if (object->IsNativeError()) {
      VisitError(object);
    } else if (v8::Local<v8::Map> map; Is(object, &map)) {
      AddAll(map->AsArray());
    } else if (v8::Local<v8::Set> set; Is(object, &set)) {
      AddAll(set->AsArray());
    } else {
      ForEachKey(object, [&](auto key) { return AddProperty(object, key); });
    }
  }

  void VisitError(v8::Local<v8::Object> error) {
    const v8::Local<v8::Object> fields = v8::Object::New(isolate_);
    const auto add = [&](v8::Local<v8::Name> key) {
      const v8::TryCatch ignored(isolate_);
      Value value;
      if (!Stopping() && error->Get(context_, key).ToLocal(&value) &&
          can_copy_(value)) {
        std::ignore = fields->CreateDataProperty(context_, key, value);
        Add(value);
      }
      return true;
    };
    add(Text("name"));
    // An AggregateError's are not enumerable.
    if (error->HasOwnProperty(context_, Text("errors")).FromMaybe(false)) {
      add(Text("errors"));
    }
    ForEachKey(error, add);
    AddProperty(error, Text("cause"));
    list_.push_back(error);
    list_.push_back(fields);
  }

  bool (*can_copy_)(Value);
  v8::Isolate* isolate_ = v8::Isolate::GetCurrent();
  v8::Local<v8::Context> context_ = CurrentContext();
  v8::Local<v8::String> value_ = Text("value");
  v8::Local<v8::Set> seen_ = v8::Set::New(isolate_);
  v8::LocalVector<v8::Object> unvisited_{isolate_};
  v8::LocalVector<v8::Value> list_{isolate_};
};

}  // namespace

bool MayHoldError(Bytes message) {
  for (;;) {
    message = {std::ranges::find(message, uint8_t{'r'}), message.end()};
    if (!Accept(&message, "r")) return false;
    Bytes rest = message;
    Accept(&rest, "ERFSTU");
    const bool has_message = AcceptString(&rest, "m");
    if ((AcceptString(&rest, "s") || has_message) && Accept(&rest, "c.")) {
      return true;
    }
  }
}

v8::Local<v8::Array> ListErrors(Value value, bool (*can_copy)(Value)) {
  const v8::TryCatch ignored(v8::Isolate::GetCurrent());
  return ErrorSearch(can_copy).Run(value);
}

bool RestoreErrors(v8::Local<v8::Array> list) {
  const v8::Local<v8::Context> context = CurrentContext();
  for (uint32_t i = 0; i + 1 < list->Length(); i += 2) {
    v8::Local<v8::Object> error;
    v8::Local<v8::Object> fields;
    if (!Read(ElementOf(list, i), &error) ||
        !Read(ElementOf(list, i + 1), &fields) ||
        !CopyProperties(fields, error) ||
        v8::Exception::CaptureStackTrace(context, error).IsNothing()) {
      return false;
    }
  }
  return true;
}

Value WithoutCause(v8::Local<v8::Object> error) {
  const v8::TryCatch ignored(v8::Isolate::GetCurrent());
  v8::Local<v8::Object> copy;
  if (!Is(v8::Exception::Error(Text("")), &copy)) return error;
  for (const char* key : {"name", "message", "stack"}) {
    Copy(error, Text(key), copy);
  }
  CopyProperties(error, copy);
  std::ignore = copy->Delete(CurrentContext(), Text("cause"));
  return copy;
}

bool CopyProperties(v8::Local<v8::Object> from, v8::Local<v8::Object> to) {
  return ForEachKey(from, [&](auto key) { return Copy(from, key, to); });
}

}  // namespace donky
