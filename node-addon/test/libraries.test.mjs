// Libraries, unmodified from npm, give the results that they give in Node.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { npmResolver } from '../../dist/index.js';
import { ROOT, onOneBackend } from './support.mjs';

// A tenant's time zone.
process.env.TZ = 'UTC';

const USES = {
  lodash: ({ default: _ }) => [
    _.template('<%- a %>')({ a: _.sortBy(['<b>', 'a'], 'length') }),
    _.merge({ a: [{ b: 1 }] }, { a: [{ c: new Date(5) }] }),
    _.groupBy(_.words('fooBar bäz'), 'length'),
  ],
  zod: ({ z }) => {
    const user = z.object({
      email: z.email(),
      site: z.url(),
      age: z.coerce.number().int().min(18),
    });
    const good = user.parse({ email: 'a@b.example', site: 'https://b.example', age: '30' });
    return [
      good,
      user.safeParse({ email: 'a', site: 'b', age: 3 }).error.issues,
      z.toJSONSchema(user),
    ];
  },
  'date-fns': ({ addBusinessDays, format, formatDistance, parseISO }) => {
    const date = parseISO('2024-02-28T10:00:00+02:00');
    return [format(addBusinessDays(date, 3), 'PPPPpp'), formatDistance(date, 0)];
  },
  marked: ({ marked }) => marked.parse('# Hi\n\n* *a*\n* [b](c)\n\n| x |\n| - |\n| `y` |'),
  typescript: ({ default: ts }) => {
    const source =
      'enum E { A }\nexport const f = async (n: number): Promise<string> => n ?? E.A; let b: boolean = 1';
    const host = {
      getSourceFile: (name) => ts.createSourceFile(name, source, ts.ScriptTarget.Latest),
      getDefaultLibFileName: () => 'lib.d.ts',
      getCurrentDirectory: () => '/',
      getCanonicalFileName: (name) => name,
      useCaseSensitiveFileNames: () => true,
      fileExists: () => false,
      readFile: () => undefined,
    };
    const program = ts.createProgram(['a.ts'], { noLib: true, noResolve: true, types: [] }, host);
    const errors = program.getSemanticDiagnostics().map((error) => [error.code, error.start]);
    return [errors, ts.transpileModule(source, { compilerOptions: { target: 'es5' } }).outputText];
  },
};

onOneBackend(({ create }) => {
  for (const [name, use] of Object.entries(USES)) {
    it(`runs ${name}`, async () => {
      const tenant = create({ modules: npmResolver(ROOT) });
      await tenant.import(name, { as: 'library' });
      assert.deepEqual(
        await tenant.eval(`(${use})(library)`),
        structuredClone(use(await import(name))),
      );
    });
  }
});
