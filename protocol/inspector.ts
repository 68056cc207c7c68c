// How the host and engine/debugger/ talk. The engine calls `Service.inspect` with an InspectRequest,
// a number and bytes, and the host only ever answers. To make the engine ask, the host begins a call of
// `RequestKind.inspect`, and sends a signal in case a script is running (inspector.h).

export type InspectRequest =
  /** The bytes are UTF-8: the last piece of a message for the session of that number, or another. */
  | 'send'
  | 'piece'
  /** The pieces so far will never be finished. */
  | 'forget'
  /** These get a command: the one of that number, or any that may interrupt a script. */
  | 'take'
  | 'interrupt'
  /** Asks whether the script may pause. If so, `wait` gets the commands, until `resume`. */
  | 'pause'
  | 'wait'
  | 'resume';

export type CommandKind =
  /** Clients must not see the engine's first context, where the isolated-vm layer runs. */
  | 'hideContext'
  /** The text is the URL that scripts' names are relative to, or empty. */
  | 'connect'
  | 'disconnect'
  /** The text is a message of the DevTools protocol. Only `evaluate` may run a script. */
  | 'dispatch'
  | 'evaluate'
  | 'breakOnStart'
  /** Their texts are the ID of the request to answer. */
  | 'takeHeapSnapshot'
  | 'stopProfile'
  /** The text is the microseconds between samples. */
  | 'startProfile'
  /** Stops the evaluation that is in progress. */
  | 'abort'
  /** For `wait`: ask again. */
  | 'none';

export type Command = [kind: CommandKind, session: number, text: string];
