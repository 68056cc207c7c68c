// Which names an ES module can import from a CommonJS module.
//
// Node finds them in the module's text, before it runs. That misses some, as with lodash, which
// bundlers do give. So a module whose keys are wanted beyond those runs before its importers are linked.
import type { Steps } from '../../../protocol/linker';
import { callPrivate } from '../shared/private';
import { type CommonJs, type EsModule, isEs } from './entry';
import { find } from './registry';

const AS_NAMESPACE = /\*\s*(?:as\s+[^\s'"]+?\s*)?from\s*['"]([^'"\n]+)/g;
const ONLY_DEFAULT = /\bimport\s+[^\s{},*'"]+\s+from\s*['"]([^'"\n]+)/g;

function specifiersIn({ source = '' }: EsModule, clause: RegExp): string[] {
  return [...source.matchAll(clause)].map((match) => match[1] ?? '');
}

/** V8 does not say how a module imports a specifier, so these two go by its text. */
export const importedWhole = (entry: EsModule): string[] => specifiersIn(entry, AS_NAMESPACE);
export const importedByDefault = (entry: EsModule): string[] => specifiersIn(entry, ONLY_DEFAULT);

/** Sets `entry.declared`, by the lexer that Node uses. */
export function* findDeclared(entry: CommonJs): Steps<void> {
  if (entry.declared) return;
  const names: string[] = [];
  const sources = new Set([entry]);
  for (const { name, source } of sources) {
    if (source === undefined) continue;
    const [own, reexports] = callPrivate('cjs-lexer', 'exportsIn', source);
    for (const each of own) names.push(each);
    for (const specifier of reexports) {
      try {
        const other = yield* find(specifier, name, 'require');
        if (!isEs(other)) sources.add(other);
      } catch {
        // The module's own `require` will say what is wrong, if it comes to that.
      }
    }
  }
  entry.declared = names;
}

export function exportKeys(entry: CommonJs): void {
  if (!entry.exportsKeys) entry.synthetic = undefined;
  entry.exportsKeys = true;
}
