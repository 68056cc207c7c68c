interface Natives {
  /** Holds `object` weakly, if it is given. Returns what the ticket has, unless that was collected. */
  standIn(ticket: number, object?: object): object | undefined;
  /** The tickets whose objects have been collected since it was last called. */
  takeForgotten(collectNow: boolean): number[];
  /** Has the engine call `exchange` before the next host function, or at the end of the turn. */
  wantExchange(): void;
  /** See RenewDeadline() in calls.h. */
  renewCall(call: number, ms: number): void;
  /** Whether the engine may still hold a message that was written for this call. */
  mayBeUnsent(call: number, isResult: boolean): boolean;
}
