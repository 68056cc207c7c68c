// The host's end of Service.inspect, for one tenant. protocol/inspector.ts has the messages.
import { types } from 'node:util';
import { DonkyError } from '../base/errors';
import type { Account } from '../channel/account';
import type { Call, CallConfig } from '../channel/call';
import { type Channel, UNTIMED } from '../channel/channel';
import type { Command, CommandKind, InspectRequest } from '../protocol/inspector';
import { Hold } from './hold';
import { type Letter, Mailbox } from './mailbox';
import type { Outbox } from './outbox';
import { startTicker } from './signals';

/** One session, as its debuggee sees it. */
export interface Peer {
  /** Whether its client can see a pause, and end it. */
  readonly pauses: boolean;
  readonly outbox: Outbox;
  /** The engine has a new session for it, or has lost the one that it had. */
  onConnect(): void;
  onDisconnect(): void;
  /** The text is hostile. */
  receive(text: string): void;
  /** A script could not pause, because this thread was waiting for it. */
  onPassedOver(): void;
}

export class Debuggee {
  /** They are called soon after the tenant has ended. */
  readonly endListeners = new Set<() => void>();
  /** What scripts' names are relative to. */
  baseUrl = '';
  readonly #mailbox: Mailbox;
  /** Each with the number of its session. */
  readonly #peers = new Map<Peer, number>();
  #lastSession = 0;
  /** The engine is being saved or reset. */
  #away = false;
  #hold: Hold | undefined;
  /** The call of a client's own evaluation or heap snapshot. */
  #own: Call | undefined;
  /** Its response waits for its end, so that whoever gets an answer finds the tenant free. */
  #withheld: (() => void) | undefined;
  /** Any turn that the engine is in before it has taken this letter is stopped. */
  #termination: Letter | undefined;
  readonly #sampled = new Set<Peer>();
  #stopTicker: (() => void) | undefined;

  constructor(
    private readonly channel: () => Channel,
    readonly account: Account,
    defaults: CallConfig,
  ) {
    this.#mailbox = new Mailbox(channel, account, defaults, this.#passOn.bind(this));
  }

  /** Whether a script is paused, or a heap snapshot is being taken. */
  get held(): boolean {
    return this.#hold !== undefined;
  }

  add(peer: Peer): void {
    this.#peers.set(peer, this.#away ? 0 : ++this.#lastSession);
    if (this.#away) return;
    this.send(peer, 'connect', this.baseUrl, { priority: 'overtake' });
    peer.onConnect();
  }

  remove(peer: Peer): void {
    this.sample(peer, undefined);
    this.send(peer, 'disconnect', '', { priority: 'overtake' });
    this.#peers.delete(peer);
    if (this.#peers.size === 0) this.#hold?.abort();
  }

  /** Without a peer, it is for the engine as a whole. */
  send(
    peer: Peer | undefined,
    kind: CommandKind,
    text: string,
    how: Omit<Letter, 'command'>,
  ): void {
    this.#send({ ...how, command: [kind, (peer && this.#peers.get(peer)) ?? 0, text] });
  }

  /** Sends the profiler's ticks for `peer`, or no longer does. */
  sample(peer: Peer, microseconds: number | undefined): void {
    if (microseconds) this.#sampled.add(peer);
    else if (!this.#sampled.delete(peer) || this.#sampled.size > 0) return;
    this.#stopTicker?.();
    this.#stopTicker = microseconds
      ? startTicker(this.channel().engine.id, microseconds)
      : undefined;
  }

  /** Stops the script that is running. In a pause that is the client's evaluation, or else the `paused` one. */
  terminate(paused: boolean): void {
    const hold = this.#hold;
    if (!hold) this.#send((this.#termination = { command: ['none', 0, ''], priority: 'overtake' }));
    else if (paused || hold.asleep || !hold.paused) this.#stop(hold.turn);
    else hold.abort();
  }

  /** The engine is about to lose its sessions. The function that this returns makes them again. */
  leave(): () => void {
    const sessions = this.#away ? [] : [...this.#peers.values()];
    this.#away = true;
    this.#clear();
    for (const peer of this.#peers.keys()) peer.onDisconnect();
    return () => {
      this.#away = false;
      if (!this.channel().engine.alive) {
        this.onEnd();
        return;
      }
      // A change that has failed may have left them.
      for (const session of sessions) {
        this.#send({ command: ['disconnect', session, ''], priority: 'overtake' });
      }
      for (const peer of [...this.#peers.keys()]) this.add(peer);
    };
  }

  onEnd(): void {
    if (this.#away) return;
    this.#clear();
    process.nextTick(() => {
      for (const listener of [...this.endListeners]) listener();
    });
  }

  /** The arguments are hostile. */
  serve([request, number, bytes]: unknown[], turn: Call): Command | boolean | undefined {
    if (this.#away) return undefined;
    this.#passOn();
    // A lasting call may have been stopped unheard.
    if (this.#hold && this.#hold.turn !== turn) this.#hold.release();
    const asked = request as InspectRequest;
    if (asked === 'take') return this.#take(number, turn);
    if (asked === 'interrupt') return this.#interrupt(turn);
    if (asked === 'pause') return this.#pause(turn) !== undefined;
    if (asked === 'wait') return this.#wait(turn);
    if (asked === 'resume') this.#hold?.release();
    else if (asked === 'forget') for (const { outbox } of this.#peers.keys()) outbox.takePieces();
    else if (types.isArrayBuffer(bytes)) this.#receive(number, bytes, asked === 'send', turn);
    return undefined;
  }

  #send(letter: Letter): void {
    if (this.#away) return;
    if (!this.#mailbox.add(letter)) letter.onFailure?.('The tenant has too many requests waiting');
    else if (!this.#hold?.paused) this.#mailbox.post();
    else if (this.#hold.asleep) this.#hold.work(UNTIMED.timeoutMs);
  }

  #take(number: unknown, turn: Call): Command | undefined {
    const letter = this.#mailbox.take(number);
    if (letter === this.#termination) this.#termination = undefined;
    if (letter?.priority === 'turn') this.#own = turn;
    // The calls behind it should not time out meanwhile.
    if (letter?.command[0] === 'takeHeapSnapshot' && !this.channel().blocking) {
      this.#holdFor(turn).work(UNTIMED.timeoutMs);
    }
    return letter?.command;
  }

  #interrupt(turn: Call): Command | undefined {
    const hold = this.#hold;
    if (hold?.aborting) {
      hold.aborting = false;
      return ['abort', 0, ''];
    }
    if (hold) return undefined;
    if (!this.#termination) return this.#mailbox.takeFor(turn === this.#own)?.command;
    this.#termination = undefined;
    this.#stop(turn);
    return undefined;
  }

  #pause(turn: Call): Hold | undefined {
    const peers = [...this.#peers.keys()].filter(({ pauses }) => pauses);
    const { blocking } = this.channel();
    if (blocking) for (const peer of peers) peer.onPassedOver();
    if (blocking || peers.length === 0) {
      if (this.#hold?.paused) this.#hold.release();
      return undefined;
    }
    const hold = this.#holdFor(turn);
    hold.paused = true;
    return hold;
  }

  #wait(turn: Call): Command | undefined {
    const hold = this.#pause(turn);
    if (!hold) return undefined;
    const letter = this.#mailbox.takeFirst();
    if (letter === this.#termination) this.#termination = undefined;
    if (letter) hold.work(this.#mailbox.limitOf(letter));
    else hold.sleep();
    return letter?.command ?? ['none', 0, ''];
  }

  #receive(session: unknown, bytes: ArrayBuffer, last: boolean, turn: Call): void {
    const peer = [...this.#peers].find(([, number]) => number === session)?.[0];
    if (!peer?.outbox.addPiece(bytes) || !last) return;
    this.#withheld = () => {
      if (this.#peers.has(peer)) peer.receive(peer.outbox.takePieces());
    };
    if (turn !== this.#own || !turn.awaited || this.#hold?.paused || !peer.outbox.hasResponse) {
      this.#passOn();
    }
    const { caughtUp } = peer.outbox;
    if (!caughtUp || this.channel().blocking) return;
    this.#hold?.excuse(caughtUp);
    void caughtUp.then(this.channel().suspend());
  }

  #passOn(): void {
    const withheld = this.#withheld;
    this.#withheld = undefined;
    withheld?.();
  }

  #stop(turn: Call): void {
    this.channel().stop(
      turn,
      new DonkyError('ERR_DONKY_TIMEOUT', 'The debugger stopped the script'),
    );
    this.#hold?.release();
  }

  #holdFor(turn: Call): Hold {
    return (this.#hold ??= new Hold(this.channel(), turn, () => {
      this.#hold = undefined;
      queueMicrotask(() => {
        if (this.#away || this.#hold?.paused) return;
        // A turn that was stopped could not send its last messages.
        if (turn.stopped) this.#mailbox.add({ command: ['none', 0, ''], priority: 'interrupt' });
        this.#mailbox.post();
      });
    }));
  }

  #clear(): void {
    this.#passOn();
    this.#hold?.release();
    this.#mailbox.clear();
    this.#termination = this.#own = undefined;
    for (const peer of this.#sampled) this.sample(peer, undefined);
  }
}
