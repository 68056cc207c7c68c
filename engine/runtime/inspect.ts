// Values as text, by Node's own code. It exports what Node's `internal/util/inspect` does, and what
// `console` needs for a line that has an object in it.
import { briefly } from './inspect/hooks';
import { node } from './inspect/node';
import { tableOf } from './inspect/table';

export const {
  format,
  formatWithOptions,
  getStringWidth,
  identicalSequenceRange,
  inspect,
  inspectDefaultOptions,
  isZeroWidthCodePoint,
  stripVTControlCharacters,
} = node;

// The bundler renames it.
Object.defineProperty(inspect, 'name', { value: 'inspect' });
engine.use('console', 'followDefaults')(inspectDefaultOptions);

/** These leave out most of what a line has no room for. */
export const forConsole = {
  format: (values: unknown[]): string => briefly(() => format(...values)),
  dir: (value: unknown, options: unknown): string =>
    briefly(() => inspect(value, { customInspect: false, ...(options as object) })),
  table: (data: unknown, columns: unknown): string => briefly(() => tableOf(data, columns)),
};
