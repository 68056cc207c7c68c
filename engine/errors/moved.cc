#include "engine/errors/moved.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace donky {
namespace {

using v8::call_sites::Place;

constexpr std::string_view kStart = "\n//# moved=";
constexpr std::string_view kEnd = ";#";

// `use` gets a span of the characters, and must not use V8.
template <typename Use>
auto WithCharacters(String text, Use use) {
  const v8::String::ValueView view(v8::Isolate::GetCurrent(), text);
  return view.is_one_byte() ? use(std::span(view.data8(), view.length()))
                            : use(std::span(view.data16(), view.length()));
}

bool HasEnd(auto text) {
  return text.size() >= kEnd.size() &&
         std::ranges::equal(text.last(kEnd.size()), kEnd);
}

// Takes the digits, and the character after them. A script may have written
// them, so the number is kept small enough to add to.
template <typename Span>
int TakeNumber(Span* text, int* separator) {
  constexpr int kMost = 50'000'000;
  int number = 0;
  *separator = 0;
  while (!text->empty() && *separator == 0) {
    const int next = text->front();
    *text = text->subspan(1);
    if (next >= '0' && next <= '9') {
      number = std::min(number * 10 + next - '0', kMost);
    } else {
      *separator = next;
    }
  }
  return number;
}

template <typename Span>
void Undo(Span moves, Place* place) {
  const std::string key = ";" + std::to_string(place->line) + ":";
  const auto found = std::ranges::search(moves, key);
  if (found.empty()) return;
  Span rest(found.end(), moves.end());
  const int given = place->column;
  int separator = ' ';
  for (bool first = true; separator == ' '; first = false) {
    std::array<int, 4> piece{};
    for (int& number : piece) number = TakeNumber(&rest, &separator);
    const auto [column, line_before, column_before, length] = piece;
    if (column > given && !first) return;
    place->line = line_before;
    place->column = column_before + std::clamp(given - column, 0, length);
  }
}

}  // namespace

bool MayHaveMoves(String source) {
  return WithCharacters(source, [](auto text) { return HasEnd(text); });
}

void UndoMoves(String source, Place* place) {
  if (place->line < 0) return;
  WithCharacters(source, [place](auto text) {
    while (HasEnd(text)) {
      const auto line = std::ranges::find(text | std::views::reverse, '\n');
      if (line.base() == text.begin()) return;
      const std::span last(line.base() - 1, text.end());
      if (last.size() < kStart.size() ||
          !std::ranges::equal(last.first(kStart.size()), kStart)) {
        return;
      }
      Undo(last, place);
      text = text.first(text.size() - last.size());
    }
  });
}

bool Mentions(String source, std::string_view text) {
  return WithCharacters(source, [text](auto characters) {
    return !std::ranges::search(characters, text).empty();
  });
}

}  // namespace donky
