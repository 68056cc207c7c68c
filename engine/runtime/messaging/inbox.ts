// The events that wait for a port or a channel. Each is fired in a task of its own.
//
// That task belongs to the call that sent the event, and is dropped if the call ends first. The
// event then stays here, and is fired before the next one. So the order is kept, and none is lost.
type Events = Parts['events'];
type Target = InstanceType<Events['EventTarget']>;
type Event = InstanceType<Events['Event']>;

interface Letter {
  /** Undefined once it has been fired. */
  event: Event | undefined;
  next: Letter | undefined;
}

const fire = engine.use('events', 'fire');

export class Inbox {
  #target: Target | undefined;
  #first: Letter | undefined;
  #last: Letter | undefined;

  add(event: Event): void {
    const letter = { event, next: undefined };
    if (this.#first && this.#last) this.#last.next = letter;
    else this.#first = letter;
    this.#last = letter;
    if (this.#target) this.#schedule(letter);
  }

  /** Events wait while there is no target. */
  deliverTo(target: Target | undefined): void {
    const waited = this.#target === undefined;
    this.#target = target;
    if (!target || !waited) return;
    for (let letter = this.#first; letter; letter = letter.next) this.#schedule(letter);
  }

  #schedule(letter: Letter): void {
    engine.setImmediate(() => {
      const first = this.#first;
      const event = first?.event;
      if (!this.#target || !letter.event || !event) return;
      this.#first = first.next;
      first.event = first.next = undefined;
      if (first !== letter) this.#schedule(letter);
      fire(this.#target, event);
    });
  }
}
