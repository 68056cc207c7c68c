interface Link<T> {
  item: T;
  next?: Link<T>;
}

/** First in, first out. An array's `shift` takes time in proportion to its length. */
export class Queue<T> {
  size = 0;
  #first: Link<T> | undefined;
  #last: Link<T> | undefined;

  get first(): T | undefined {
    return this.#first?.item;
  }

  push(item: T): void {
    const link = { item };
    if (this.#last) this.#last.next = link;
    else this.#first = link;
    this.#last = link;
    this.size++;
  }

  shift(): T | undefined {
    const first = this.#first;
    if (!first) return undefined;
    this.#first = first.next;
    if (--this.size === 0) this.#last = undefined;
    return first.item;
  }
}
