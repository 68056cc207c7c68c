// The order in which the modules of a graph run.

export interface Place<M> {
  module: M;
  /** Whether it imports, however indirectly, no module that comes later. In a cycle, only the last is. */
  closed: boolean;
}

/** Each module comes after its imports. `graph` has the imports of those that have any. */
export function inOrder<M>(root: M, graph: Map<M, M[]>): Place<M>[] {
  const order: Place<M>[] = [];
  /** Tarjan's algorithm: the number of each module that is in no finished cycle, and else Infinity. */
  const numbers = new Map([[root, 0]]);
  const open = [root];
  const path = [{ module: root, next: 0, low: 0 }];
  for (let top; (top = path.at(-1));) {
    const child = graph.get(top.module)?.[top.next++];
    if (child === undefined) {
      path.pop();
      const closed = top.low === numbers.get(top.module);
      order.push({ module: top.module, closed });
      const members = closed ? open.splice(open.lastIndexOf(top.module)) : [];
      for (const member of members) numbers.set(member, Infinity);
      const parent = path.at(-1);
      if (parent) parent.low = Math.min(parent.low, top.low);
    } else if (numbers.has(child)) {
      top.low = Math.min(top.low, numbers.get(child) ?? Infinity);
    } else {
      path.push({ module: child, next: 0, low: numbers.size });
      numbers.set(child, numbers.size);
      open.push(child);
    }
  }
  return order;
}
