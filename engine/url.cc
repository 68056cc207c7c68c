#include "engine/url.h"

#include <ada.h>

#include <algorithm>
#include <string>

namespace donky::url {
namespace {

using Url = ada::url_aggregator;

// Escaping makes text several times as long, and ada's offsets have 32 bits.
constexpr size_t kMaxInputSize = v8::String::kMaxLength / 4;

bool Fits(size_t size, size_t limit) {
  if (size > limit) ThrowRangeError("Invalid string length");
  return size <= limit;
}

// As Web IDL's USVString: a lone surrogate becomes U+FFFD. It may throw.
bool ToUtf8(String text, std::string* out) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const size_t size = text->Utf8Length(isolate);
  if (!Fits(size, kMaxInputSize)) return false;
  out->resize(size);
  out->resize(text->WriteUtf8(isolate, out->data(), size,
                              v8::String::WriteFlags::kReplaceInvalidUtf8));
  return true;
}

MaybeValue FromUtf8(std::string_view text) {
  if (!Fits(text.size(), v8::String::kMaxLength)) return {};
  return Text(text);
}

Value Invalid() { return v8::Undefined(v8::Isolate::GetCurrent()); }

// Each leaves the URL as it was if the value does not suit.
template <auto kSetter>
void Assign(Url& url, std::string_view value) {
  (url.*kSetter)(value);
}

constexpr std::pair<std::string_view, void (*)(Url&, std::string_view)>
    kSetters[] = {
        {"protocol", Assign<&Url::set_protocol>},
        {"username", Assign<&Url::set_username>},
        {"password", Assign<&Url::set_password>},
        {"host", Assign<&Url::set_host>},
        {"hostname", Assign<&Url::set_hostname>},
        {"port", Assign<&Url::set_port>},
        {"pathname", Assign<&Url::set_pathname>},
        {"search", Assign<&Url::set_search>},
        {"hash", Assign<&Url::set_hash>},
};

// Removes the text up to the first `separator`, and returns it.
std::string_view TakeUntil(std::string_view* text, char separator) {
  const std::string_view head = text->substr(0, text->find(separator));
  text->remove_prefix(std::min(head.size() + 1, text->size()));
  return head;
}

// Removes the next field from `query`. Both its halves are still escaped.
bool TakeField(std::string_view* query, std::string_view* name,
               std::string_view* value) {
  do {
    if (query->empty()) return false;
    *value = TakeUntil(query, '&');
  } while (value->empty());
  *name = TakeUntil(value, '=');
  return true;
}

bool IsEscaped(std::string_view text) {
  return text.find_first_of("%+") != std::string_view::npos;
}

// Bytes that are not UTF-8 become U+FFFD.
String Unescape(std::string_view text) {
  if (!IsEscaped(text)) return Text(text);
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return Text(ada::unicode::percent_decode(spaced, spaced.find('%')));
}

}  // namespace

MaybeValue Parse(String input, std::optional<String> base) {
  std::string text;
  ada::result<Url> parent;
  if (base) {
    if (!ToUtf8(*base, &text)) return {};
    parent = ada::parse<Url>(text);
    if (!parent) return Invalid();
  }
  if (!ToUtf8(input, &text)) return {};
  const ada::result<Url> url = ada::parse<Url>(text, base ? &*parent : nullptr);
  if (!url) return Invalid();
  return url->get_href() == text ? input : FromUtf8(url->get_href());
}

MaybeValue Set(String href, String part, String value) {
  std::string text;
  if (!ToUtf8(href, &text)) return {};
  ada::result<Url> url = ada::parse<Url>(text);
  if (!url) return Invalid();
  if (!ToUtf8(value, &text)) return {};
  const std::string wanted = Utf8(part);
  for (const auto& [name, assign] : kSetters) {
    if (name == wanted) assign(*url, text);
  }
  return FromUtf8(url->get_href());
}

MaybeValue HostToUnicode(String host) {
  std::string text;
  if (!ToUtf8(host, &text)) return {};
  return FromUtf8(ada::idna::to_unicode(text));
}

MaybeValue FindInQuery(String query, String name) {
  std::string text;
  std::string wanted;
  if (!ToUtf8(query, &text) || !ToUtf8(name, &wanted)) return {};
  std::string_view left = text;
  for (std::string_view key, value; TakeField(&left, &key, &value);) {
    if (IsEscaped(key) ? Utf8(Unescape(key)) == wanted : key == wanted) {
      return Unescape(value);
    }
  }
  return v8::Null(v8::Isolate::GetCurrent());
}

MaybeValue ParseQuery(String query) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  std::string text;
  if (!ToUtf8(query, &text)) return {};
  List<v8::Value> names;
  List<v8::Value> values;
  std::string_view left = text;
  for (std::string_view name, value; TakeField(&left, &name, &value);) {
    names.push_back(Unescape(name));
    values.push_back(Unescape(value));
  }
  Value both[] = {v8::Array::New(isolate, names.data(), names.size()),
                  v8::Array::New(isolate, values.data(), values.size())};
  return v8::Array::New(isolate, both, 2);
}

MaybeValue WriteQuery(const List<v8::String>& names,
                      const List<v8::String>& values) {
  ada::url_search_params query;
  std::string name;
  std::string value;
  for (size_t i = 0; i < std::min(names.size(), values.size()); ++i) {
    if (!ToUtf8(names[i], &name) || !ToUtf8(values[i], &value)) return {};
    query.append(name, value);
  }
  return FromUtf8(query.to_string());
}

}  // namespace donky::url
