// The engine's end of Service.inspect. protocol/inspector.ts has the messages.
#ifndef DONKY_ENGINE_DEBUGGER_RELAY_H_
#define DONKY_ENGINE_DEBUGGER_RELAY_H_

#include <optional>
#include <string>
#include <string_view>

namespace donky::debugger {

struct Command {
  std::string kind;
  uint32_t session;
  std::string text;
};

// Whether this turn may ask the host for commands, or to be paused.
bool MayAsk();

// Empty if there is none, or if the turn is stopping.
std::optional<Command> AskForCommand(std::string_view request,
                                     uint32_t number = 0);
bool AskToPause();
void TellOfResuming();

// It makes no call into V8, so it works in the middle of a heap snapshot. While
// a turn is stopping, the message waits for Flush(), or for the next Send().
void Send(uint32_t session, std::string_view json);
void Flush();
void DropUnsent();

// These take JSON for the result, and plain ASCII for the reason.
void SendResult(const Command& request, std::string_view json);
void SendError(const Command& request, std::string_view reason);

// Appends UTF-8 as a string of JSON.
void AppendQuoted(std::string* json, std::string_view text);

}  // namespace donky::debugger

#endif  // DONKY_ENGINE_DEBUGGER_RELAY_H_
