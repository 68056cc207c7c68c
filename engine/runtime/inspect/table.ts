// console.table.
import { MAX_LINE_LENGTH } from '../console/line';
import { isObject } from '../shared/idl';
import { firstKeys } from './hooks';
import { drawTable, invalidType, node } from './node';
import { descriptorOf, unwrap } from './peek';

/** More than these would not fit in a line. */
const MAX_ROWS = 2 ** 16;

function cellOf(value: unknown): string {
  const object = typeof value === 'object' ? unwrap(value) : null;
  const list = Array.isArray(object) || engine.inspectKind(object) === 'TypedArray';
  const depth = object !== null && !list && Object.keys(object).length > 2 ? -1 : 0;
  return node.inspect(value, { depth, maxArrayLength: 3, breakLength: Infinity });
}

/** What stands in a cell for a property whose getter is not run. */
class Accessor {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  static textOf(value: unknown): string | undefined {
    return isObject(value) && #text in value ? value.#text : undefined;
  }
}

function valueAt(object: object, key: PropertyKey): unknown {
  const property = descriptorOf(object, key);
  if (property?.get) return new Accessor(property.set ? '[Getter/Setter]' : '[Getter]');
  return property?.set ? new Accessor('[Setter]') : property?.value;
}

class Column {
  readonly cells: string[] = [];
  width: number;

  constructor(readonly head: string) {
    this.width = head.length;
  }
}

/** Collects rows until the table would fill a line. */
class Table {
  readonly #index: Column;
  /** As in Node, the names that are indices come first. */
  readonly #named = { __proto__: null } as unknown as Record<string, Column>;
  readonly values = new Column('Values');
  /** Of a row. It starts with the index's heading and the borders. */
  #width = 12;

  constructor(indexHead: string) {
    this.#index = new Column(indexHead);
  }

  isFull(): boolean {
    return this.#width * this.#index.cells.length > MAX_LINE_LENGTH / 2;
  }

  addRow(label: string): void {
    this.#write(this.#index, this.#index.cells.length, label);
  }

  column(name: string): Column {
    if (!(name in this.#named)) this.#width += name.length + 3;
    return (this.#named[name] ??= new Column(name));
  }

  put(column: Column, value: unknown): void {
    this.#write(column, this.#index.cells.length - 1, Accessor.textOf(value) ?? cellOf(value));
  }

  #write(column: Column, row: number, text: string): void {
    column.cells[row] = text;
    this.#width += Math.max(0, text.length - (column.cells.length > 1 ? column.width : 0));
    column.width = Math.max(column.width, text.length);
  }

  draw(rows: number, withValues = this.values.cells.length > 0): string {
    const columns = [this.#index, ...Object.values(this.#named)];
    if (withValues) columns.push(this.values);
    const left = rows - this.#index.cells.length;
    const text = drawTable(
      columns.map(({ head }) => head),
      columns.map(({ cells }) => cells),
    );
    return left > 0 ? `${text}\n... ${String(left)} more rows` : text;
  }
}

function tableOfEntries(entries: unknown[], keyed: boolean): string {
  const table = new Table('(iteration index)');
  const keys = keyed ? table.column('Key') : undefined;
  const step = keyed ? 2 : 1;
  for (let at = 0; at < entries.length && !table.isFull(); at += step) {
    table.addRow(String(at / step));
    if (keys) table.put(keys, entries[at]);
    table.put(table.values, entries[at + step - 1]);
  }
  return table.draw(entries.length / step, true);
}

function keysOf(object: object): PropertyKey[] {
  return engine.inspectKeys(object, false, true).filter((key) => typeof key !== 'symbol');
}

function tableOfProperties(data: object, wanted?: unknown[]): string {
  const table = new Table('(index)');
  const isLong = Array.isArray(data) && data.length > MAX_ROWS;
  const rows = isLong ? firstKeys(data, MAX_ROWS) : keysOf(data);
  for (const row of rows) {
    if (table.isFull()) break;
    table.addRow(String(row));
    const value = valueAt(data, row);
    const item = isObject(value) ? unwrap(value) : null;
    if (!wanted && (item === null || Accessor.textOf(item))) {
      table.put(table.values, value);
      continue;
    }
    for (const key of wanted ?? keysOf(item as object)) {
      if (table.isFull()) break;
      const name = String(key);
      const column = table.column(name);
      if (item !== null && Object.hasOwn(item, name)) table.put(column, valueAt(item, name));
    }
  }
  return table.draw(isLong && table.isFull() ? data.length : rows.length);
}

export function tableOf(given: unknown, columns: unknown): string {
  if (columns !== undefined && !Array.isArray(columns)) {
    throw invalidType('properties', 'an instance of Array');
  }
  const data = typeof given === 'object' ? unwrap(given) : null;
  if (data === null) return node.format(given);
  if (!/^(?:Map|Set)/.test(engine.inspectKind(data))) return tableOfProperties(data, columns);
  const [entries, keyed] = engine.inspectState(data) as [unknown[], boolean];
  return tableOfEntries(entries, keyed && engine.inspectKind(data) !== 'SetIterator');
}
