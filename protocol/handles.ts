// Functions, objects and streams that stay on one side while the other uses them.
//
// Each time that one is sent, its owner keeps it under a new number, a *ticket*, and the message has
// only a description. The receiver holds its stand-in weakly, and gives the ticket back once that has
// been collected or disposed. If it already has a stand-in with the same *identity*, it uses that, and
// gives the ticket back at once. So no count can go wrong, in whatever order messages come.
//
// Tickets go back in an *exchange*, which is a call from the tenant to `Service.handle`. A message can
// be lost with its call, so there each side can also ask which tickets the other really has.

export const Kind = {
  function: 0,
  /** Only the host sends these. */
  object: 1,
  stream: 2,
  iterator: 3,
  /** A stand-in that goes back. A script sends no stream's. In place of an identity it has the receiver's own ticket. */
  original: 4,
} as const;

/** In a message it follows `Tag.handle` and the number `Service.handle`. */
export type Description = [kind: number, ticket: number, identity: number, methods?: string[]];

/** What the tenant sends in an exchange. */
export type Report = [
  /** The host's tickets that it gives back. */
  forgotten: number[],
  /** It is short of memory, and the host's garbage may be why. */
  pressed: boolean,
  /** It wants `held`. */
  audits: boolean,
];

export type Response = [
  /** The tenant's tickets that the host gives back. */
  released: number[],
  /** The host's tickets whose messages have arrived, or else never will. */
  doubtful: number[],
  /** All the tenant's tickets that the host has. */
  held: number[] | undefined,
];

export const MAX_METHODS = 4096;
/** The host's numbers for its functions are below this, and those for its tickets are not. */
export const FIRST_METHOD = 2 ** 32;
/** The methods of a stream. */
export const [READ, CANCEL] = [0, 1];

/** The number of the host function that calls one method of what a ticket stands for. */
export const methodNumber = (ticket: number, method: number): number =>
  FIRST_METHOD + ticket * MAX_METHODS + method;
