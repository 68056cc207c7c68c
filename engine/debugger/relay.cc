#include "engine/debugger/relay.h"

#include <vector>

#include "engine/calls.h"
#include "engine/platform.h"
#include "engine/reader.h"
#include "engine/runner.h"
#include "engine/stop.h"

namespace donky::debugger {
namespace {

// With its header, a piece fits in one frame.
constexpr size_t kPieceSize = protocol::kDirectPieceSize - 64;
constexpr size_t kMaxUnsent = size_t{1} << 20;

struct Unsent {
  uint32_t session;
  std::string json;
};

std::vector<Unsent> unsent;
size_t unsent_size = 0;
// The host has the first pieces of a message that was never finished.
bool cut_off = false;

void PutNumber(std::string* message, uint64_t number) {
  for (; number >= 0x80; number >>= 7)
    message->push_back(static_cast<char>(number | 0x80));
  message->push_back(static_cast<char>(number));
}

void Put(std::string* message, uint8_t tag, uint64_t number,
         std::string_view bytes = {}) {
  message->push_back(static_cast<char>(tag));
  PutNumber(message, number);
  message->append(bytes);
}

// The message is written by hand, because ValueWriter needs V8's heap.
std::optional<Request> Invoke(std::string_view request, uint32_t number,
                              std::string_view bytes = {}) {
  std::string message;
  Put(&message, protocol::kInt32, 0);
  Put(&message, protocol::kArray, 3);
  Put(&message, protocol::kLatin1, request.size(), request);
  Put(&message, protocol::kInt32, uint64_t{number} * 2);
  Put(&message, protocol::kBuffer, bytes.size(), bytes);
  message.push_back(protocol::kEnd);
  const double start = Seconds();
  std::optional<Request> answer =
      Ask({.kind = protocol::kInvoke,
           .call = Turn::Call(),
           .argument = static_cast<uint32_t>(protocol::Service::kInspect)},
          {reinterpret_cast<const uint8_t*>(message.data()), message.size()});
  // The host may have stopped the clocks.
  ExtendDeadlines(Seconds() - start);
  return answer;
}

// Undefined if the host has none.
Value ValueOfAnswer(const std::optional<Request>& answer) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::TryCatch ignored(isolate);
  Value tag;
  Value value;
  uint32_t outcome = 0;
  const bool returned = answer && !answer->message.empty() &&
                        Decode(answer->message, &tag, &value) &&
                        Is(tag, &outcome) && outcome == protocol::kReturned;
  return returned ? value : Value(v8::Undefined(isolate));
}

bool MaySend() {
  return !Stopping() && Turn::Depth() != 0 &&
         (Turn::Is(Turn::kOrdinary) || Turn::Is(Turn::kCleanUp));
}

// Returns false if the host does not have all of it.
bool SendNow(uint32_t session, std::string_view json) {
  if (!MaySend()) return false;
  if (cut_off && !Invoke("forget", 0)) return false;
  cut_off = true;
  for (; json.size() > kPieceSize; json.remove_prefix(kPieceSize)) {
    if (!Invoke("piece", session, json.substr(0, kPieceSize))) return false;
  }
  cut_off = false;
  // If the turn is stopped as it waits for this answer, the host has it.
  Invoke("send", session, json);
  return true;
}

}  // namespace

bool MayAsk() { return MaySend() && Turn::Is(Turn::kOrdinary); }

std::optional<Command> AskForCommand(std::string_view request,
                                     uint32_t number) {
  if (!MayAsk()) return std::nullopt;
  const v8::HandleScope handles(v8::Isolate::GetCurrent());
  v8::Local<v8::Array> fields;
  String kind;
  String text;
  uint32_t session = 0;
  if (!Is(ValueOfAnswer(Invoke(request, number)), &fields) ||
      !Is(ElementOf(fields, 0), &kind) || !Is(ElementOf(fields, 1), &session) ||
      !Is(ElementOf(fields, 2), &text)) {
    return std::nullopt;
  }
  return Command{Utf8(kind), session, Utf8(text)};
}

bool AskToPause() {
  const v8::HandleScope handles(v8::Isolate::GetCurrent());
  return MayAsk() && ValueOfAnswer(Invoke("pause", 0))->IsTrue();
}

void TellOfResuming() {
  if (MayAsk()) Invoke("resume", 0);
}

void Flush() {
  while (!unsent.empty() && SendNow(unsent[0].session, unsent[0].json)) {
    unsent_size -= unsent[0].json.size();
    unsent.erase(unsent.begin());
  }
}

void Send(uint32_t session, std::string_view json) {
  Flush();
  if (SendNow(session, json) || unsent_size + json.size() > kMaxUnsent) return;
  unsent_size += json.size();
  unsent.push_back({session, std::string(json)});
}

void DropUnsent() {
  unsent.clear();
  unsent_size = 0;
  cut_off = false;
}

void SendResult(const Command& request, std::string_view json) {
  std::string message = R"({"id":)" + request.text + R"(,"result":)";
  Send(request.session, message.append(json).append("}"));
}

void SendError(const Command& request, std::string_view reason) {
  std::string message =
      R"({"id":)" + request.text + R"(,"error":{"code":-32000,"message":)";
  AppendQuoted(&message, reason);
  Send(request.session, message.append("}}"));
}

void AppendQuoted(std::string* json, std::string_view text) {
  json->push_back('"');
  for (const char each : text) {
    const auto byte = static_cast<uint8_t>(each);
    if (each == '\n') {
      json->append("\\n");
    } else if (byte < 0x20) {
      json->append(byte < 0x10 ? "\\u000" : "\\u001");
      json->push_back("0123456789abcdef"[byte % 16]);
    } else {
      if (each == '"' || each == '\\') json->push_back('\\');
      json->push_back(each);
    }
  }
  json->push_back('"');
}

}  // namespace donky::debugger
