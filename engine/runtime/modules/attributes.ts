// Import attributes, as in `with { type: 'json' }`.
import { type Entry, isEs } from './entry';
import { withCode } from './errors';

/**
 * `attributes` has names and values in turn. Returns whether they ask for JSON. Node needs that for
 * a JSON file, and bundlers do not, so it may be left out.
 */
export function checkAttributes(entry: Entry, attributes: string[]): boolean {
  for (let i = 0; i < attributes.length; i += 2) {
    const [name, value] = [String(attributes[i]), String(attributes[i + 1])];
    if (name !== 'type' || value !== 'json') {
      const message = `Import attribute "${name}" with value "${value}" is not supported`;
      throw withCode(new TypeError(message), 'ERR_IMPORT_ATTRIBUTE_UNSUPPORTED');
    }
    if (isEs(entry) || !entry.isJson) {
      const message = `Module "${entry.name}" is not of type "json"`;
      throw withCode(new TypeError(message), 'ERR_IMPORT_ATTRIBUTE_TYPE_INCOMPATIBLE');
    }
  }
  return attributes.length > 0;
}
