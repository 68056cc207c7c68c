// What the methods of `performance` do.
import { KEY, domError, isObject, toDictionary, toText } from '../shared/idl';
import {
  type PerformanceEntry,
  PerformanceMark,
  PerformanceMeasure,
  fieldsOf,
  now,
  recorded,
  select,
  toTime,
} from './entries';
import { notifyObservers } from './observers';

/** The time of the latest mark of each name. */
const marks = new Map<string, number>();

function record<T extends PerformanceEntry>(entry: T): T {
  recorded.add(entry);
  notifyObservers(entry);
  return entry;
}

/** `mark` is a time or a name. */
function timeOf(mark: unknown): number | undefined {
  if (mark === undefined) return undefined;
  if (typeof mark === 'number') return toTime(mark);
  const name = toText(mark);
  const time = marks.get(name);
  if (time === undefined) throw domError('SyntaxError', `There is no mark named "${name}".`);
  return time;
}

export const timeline = {
  mark(name: unknown, options: unknown): PerformanceMark {
    const mark = new PerformanceMark(name, options);
    marks.set(fieldsOf(mark).name, fieldsOf(mark).startTime);
    return record(mark);
  },

  measure(name: string, startOrOptions: unknown, endMark: string | undefined): PerformanceMeasure {
    const isMark = !isObject(startOrOptions) && (startOrOptions ?? null) !== null;
    const { detail, duration, end, start } = toDictionary(isMark ? null : startOrOptions);
    if ([detail, duration, end, start].some((each) => each !== undefined)) {
      if (endMark !== undefined) throw new TypeError('An end mark cannot follow options.');
      if (start === undefined && end === undefined) {
        throw new TypeError('The options must have a start or an end.');
      }
      if (start !== undefined && end !== undefined && duration !== undefined) {
        throw new TypeError('The options cannot have a start, an end and a duration.');
      }
    }
    const length = duration === undefined ? undefined : toTime(duration);
    const to = timeOf(endMark ?? end);
    const from = timeOf(isMark ? toText(startOrOptions) : start);
    const startTime = from ?? (to === undefined || length === undefined ? 0 : to - length);
    const fields = {
      name,
      entryType: 'measure',
      startTime,
      duration: length ?? (to ?? now()) - startTime,
    };
    return record(new PerformanceMeasure(KEY, fields, detail));
  },

  find: (name?: string, type?: string): PerformanceEntry[] => select(recorded, name, type),

  clear(type: 'mark' | 'measure', name: string | undefined): void {
    for (const entry of select(recorded, name, type)) {
      recorded.delete(entry);
      if (type === 'mark') marks.delete(fieldsOf(entry).name);
    }
  },
};
