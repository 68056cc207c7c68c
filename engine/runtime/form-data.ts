// FormData, and the two encodings of a form.
// Globals: FormData
import type { Content } from './blob';
import type { Bytes } from './http/bytes';
import { type Entry, decodeMultipart, encodeMultipart } from './http/multipart';
import { definePairs } from './http/pairs';
import type { MimeType } from './mime';
import { defineInterface, isObject, requireArguments, toScalars } from './shared/idl';

export let isFormData: (value: unknown) => value is FormData;
let entriesOf: (form: FormData) => Entry[];
let newForm: (entries: Entry[]) => FormData;

/** The HTML standard's "create an entry". */
function toEntry(name: unknown, value: unknown, filename: unknown): Entry {
  const key = toScalars(name);
  const isBlob = engine.use('blob', 'isBlob');
  if (!isBlob(value)) {
    if (filename !== undefined) throw new TypeError('Only a Blob can be given a file name.');
    return [key, toScalars(value)];
  }
  const named = filename === undefined ? undefined : toScalars(filename);
  const newFile = engine.use('blob', 'newFile');
  if (!engine.use('blob', 'isFile')(value)) return [key, newFile(value, named ?? 'blob')];
  const [, lastModified] = engine.use('blob', 'detailsOf')(value);
  return [key, named === undefined ? value : newFile(value, named, lastModified)];
}

export class FormData {
  #entries: Entry[] = [];

  static {
    isFormData = (value): value is FormData => isObject(value) && #entries in value;
    entriesOf = (form) => form.#entries;
    newForm = (entries) => {
      const form = new FormData();
      form.#entries = entries;
      return form;
    };
  }

  constructor(form: unknown = undefined) {
    if (form !== undefined) throw new TypeError('There is no HTML form to make a FormData from.');
  }

  append(name: unknown, value: unknown, filename: unknown = undefined): void {
    requireArguments(arguments.length, 2);
    const entry = toEntry(name, value, filename);
    this.#entries.push(entry);
  }

  delete(name: unknown): void {
    requireArguments(arguments.length, 1);
    const key = toScalars(name);
    this.#entries = this.#entries.filter((entry) => entry[0] !== key);
  }

  get(name: unknown): Entry[1] | null {
    requireArguments(arguments.length, 1);
    return this.#find(toScalars(name))?.[1] ?? null;
  }

  getAll(name: unknown): Entry[1][] {
    requireArguments(arguments.length, 1);
    const key = toScalars(name);
    return this.#entries.filter((entry) => entry[0] === key).map((entry) => entry[1]);
  }

  has(name: unknown): boolean {
    requireArguments(arguments.length, 1);
    return this.#find(toScalars(name)) !== undefined;
  }

  set(name: unknown, value: unknown, filename: unknown = undefined): void {
    requireArguments(arguments.length, 2);
    const entry = toEntry(name, value, filename);
    const first = this.#find(entry[0]);
    if (first) {
      this.#entries = this.#entries
        .filter((each) => each === first || each[0] !== entry[0])
        .map((each) => (each === first ? entry : each));
    } else {
      this.#entries.push(entry);
    }
  }

  #find(name: string): Entry | undefined {
    return this.#entries.find((entry) => entry[0] === name);
  }
}
export const FormDataIterator = definePairs(FormData, 'FormData', (form) => entriesOf(form));
defineInterface(FormData, 'FormData');

export const encodeForm = (form: FormData): Content => encodeMultipart(entriesOf(form));

/** Its files keep `body`, which no script may have. */
export function decodeForm(body: Bytes, type: MimeType | undefined): FormData {
  if (type?.essence === 'multipart/form-data') {
    return newForm(decodeMultipart(body, type.parameters.get('boundary') ?? ''));
  }
  if (type?.essence !== 'application/x-www-form-urlencoded') {
    throw new TypeError(
      "A form's Content-Type must be multipart/form-data or application/x-www-form-urlencoded.",
    );
  }
  const [names, values] = engine.parseQuery(engine.readUtf8(body));
  return newForm(names.map((name, i) => [name, values[i] ?? '']));
}
