#include "engine/web/url-pattern.h"

// ada's canonicalize_protocol() reads past the end of a lone colon. This makes
// the templates that parse a pattern call the function below instead.
// NOLINTNEXTLINE(readability-identifier-naming)
#define canonicalize_protocol CanonicalizeCheckedProtocol
#include <ada.h>
#undef canonicalize_protocol

#include <string>
#include <utility>

namespace ada::url_pattern_helpers {

// NOLINTNEXTLINE(readability-identifier-naming)
tl::expected<std::string, errors> canonicalize_protocol(std::string_view input);

tl::expected<std::string, errors> CanonicalizeCheckedProtocol(
    std::string_view input) {
  if (input == ":") return tl::unexpected(errors::type_error);
  return canonicalize_protocol(input);
}

}  // namespace ada::url_pattern_helpers

namespace donky::url_pattern {
namespace {

using Init = ada::url_pattern_init;

// A deadline cannot stop ada, whose time grows with the square of the number of
// a pattern's groups.
constexpr int kMaxPatternLength = 8192;
// Escaping makes text several times as long, and ada's offsets have 32 bits.
constexpr int kMaxInputLength = 1 << 24;

constexpr std::optional<std::string> Init::* kFields[] = {
    &Init::protocol, &Init::username, &Init::password,
    &Init::hostname, &Init::port,     &Init::pathname,
    &Init::search,   &Init::hash,     &Init::base_url};

// What ada calls to match. It does so only to see which protocols are meant.
struct Matcher {
  v8::Local<v8::Function> matches;
  bool threw = false;
};
Matcher* matcher = nullptr;

// NOLINTBEGIN(readability-identifier-naming): ada chooses these names.
struct Provider {
  using regex_type = std::string;

  static std::optional<std::string> create_instance(std::string_view source,
                                                    bool /*ignore_case*/) {
    return std::string(source);
  }

  static bool regex_match(std::string_view text, const std::string& source) {
    Value arguments[] = {Text(source), Text(text)};
    bool matched = false;
    matcher->threw =
        matcher->threw ||
        !Read(matcher->matches->Call(CurrentContext(),
                                     v8::Undefined(v8::Isolate::GetCurrent()),
                                     2, arguments),
              &matched);
    return matched;
  }

  static std::optional<std::vector<std::optional<std::string>>> regex_search(
      std::string_view /*text*/, const std::string& /*source*/) {
    // Only ada's own exec() would call it.
    abort();
  }
};
// NOLINTEND(readability-identifier-naming)

using Component = ada::url_pattern_component<Provider>;

bool ReadText(String text, int limit, std::optional<std::string>* out) {
  if (text->Length() > limit) {
    ThrowRangeError("URLPattern takes at most " + std::to_string(limit) +
                    " characters here.");
    return false;
  }
  *out = Utf8(text);
  return true;
}

bool ReadFields(Value given, int limit, Init* init) {
  v8::Local<v8::Array> fields;
  if (!Read(given, &fields)) return false;
  for (uint32_t i = 0; i < std::size(kFields); ++i) {
    std::optional<String> text;
    if (!Read(ElementOf(fields, i), &text) ||
        (text && !ReadText(*text, limit, &(init->*kFields[i])))) {
      return false;
    }
  }
  return true;
}

Value Invalid() { return v8::Undefined(v8::Isolate::GetCurrent()); }

Value ArrayOf(std::span<Value> values) {
  return v8::Array::New(v8::Isolate::GetCurrent(), values.data(),
                        values.size());
}

// ada makes no regular expression for the simplest kinds.
std::string SourceOf(const Component& component) {
  switch (component.type) {
    case ada::url_pattern_component_type::REGEXP:
      return component.regexp;
    case ada::url_pattern_component_type::FULL_WILDCARD:
      return "^(.*)$";
    default:
      return "^" +
             ada::url_pattern_helpers::escape_regexp_string(
                 component.exact_match_value) +
             "$";
  }
}

Value Describe(const Component& component) {
  List<v8::Value> names;
  for (const std::string& name : component.group_name_list) {
    names.push_back(Text(name));
  }
  Value fields[] = {
      Text(component.pattern), Text(SourceOf(component)), ArrayOf(names),
      v8::Boolean::New(v8::Isolate::GetCurrent(), component.has_regexp_groups)};
  return ArrayOf(fields);
}

}  // namespace

MaybeValue Compile(Value input, std::optional<String> base, bool ignore_case,
                   v8::Local<v8::Function> matches) {
  std::optional<std::string> text;
  std::optional<std::string> base_text;
  Init init;
  String given;
  if (!(Is(input, &given) ? ReadText(given, kMaxPatternLength, &text)
                          : ReadFields(input, kMaxPatternLength, &init)) ||
      (base && !ReadText(*base, kMaxPatternLength, &base_text))) {
    return {};
  }
  std::variant<std::string_view, Init> source = std::move(init);
  if (text) source = std::string_view(*text);
  const std::string_view base_view =
      base_text ? *base_text : std::string_view();
  const ada::url_pattern_options options{.ignore_case = ignore_case};

  Matcher own{.matches = matches};
  Matcher* const outer = std::exchange(matcher, &own);
  const auto pattern = ada::parse_url_pattern<Provider>(
      std::move(source), base ? &base_view : nullptr, &options);
  matcher = outer;
  if (own.threw) return {};
  if (!pattern) return Invalid();

  Value components[] = {Describe(pattern->protocol_component),
                        Describe(pattern->username_component),
                        Describe(pattern->password_component),
                        Describe(pattern->hostname_component),
                        Describe(pattern->port_component),
                        Describe(pattern->pathname_component),
                        Describe(pattern->search_component),
                        Describe(pattern->hash_component)};
  return ArrayOf(components);
}

MaybeValue Canonicalize(Value fields) {
  Init init;
  if (!ReadFields(fields, kMaxInputLength, &init)) return {};
  // ada would drop one colon, and give the other to canonicalize_protocol().
  if (init.protocol == "::") return Invalid();
  const auto url = Init::process(init, Init::process_type::url, "", "", "", "",
                                 "", "", "", "");
  if (!url) return Invalid();
  Value components[std::size(kFields) - 1];
  for (size_t i = 0; i < std::size(components); ++i) {
    components[i] = Text(((*url).*kFields[i]).value_or(""));
  }
  return ArrayOf(components);
}

}  // namespace donky::url_pattern
