/** Goes round a collection that changes meanwhile, a few members at a time. */
export class Rotation<T> {
  #iterator: Iterator<T> | undefined;

  constructor(private readonly members: { size: number; values(): Iterator<T> }) {}

  /** The next `count` members, or all of them if they are fewer. */
  *take(count: number): Generator<T> {
    for (let left = Math.min(count, this.members.size); left > 0; left--) {
      let next = this.#iterator?.next();
      if (!next || next.done) next = (this.#iterator = this.members.values()).next();
      if (next.done) return;
      yield next.value;
    }
  }
}
