interface Link<T> {
  item: T;
  next: Link<T> | undefined;
}

/** First in, first out. An array's `shift` takes time in proportion to its length. */
export class Queue<T> {
  #first: Link<T> | undefined;
  #last: Link<T> | undefined;

  get first(): T | undefined {
    return this.#first?.item;
  }

  push(item: T): void {
    const link = { item, next: undefined };
    if (this.#first && this.#last) this.#last.next = link;
    else this.#first = link;
    this.#last = link;
  }

  shift(): T | undefined {
    const first = this.#first;
    this.#first = first?.next;
    if (!this.#first) this.#last = undefined;
    return first?.item;
  }
}
