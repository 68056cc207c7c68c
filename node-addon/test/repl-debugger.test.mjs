import assert from 'node:assert/strict';
import { it } from 'node:test';
import { attach, pauseIn } from './inspector-support.mjs';
import { onOneBackend } from './support.mjs';

onOneBackend(({ create }) => {
  it('pauses and steps in an input, and shows no script but the inputs', async (context) => {
    const tenant = create();
    const client = await attach(context, tenant);
    const run = (source) => tenant.eval(source, { repl: true, filename: 'cell.ts' });
    await run('const a: number = 1, URL = 0');
    await client.Debugger.setBreakpointByUrl({ url: 'cell.ts', lineNumber: 1 });
    const pause = await pauseIn(client, () => run('let b = await 2\nconst c = a + b\nb = 0\nc'));
    assert.deepEqual([pause.at, await pause.evaluate('a + b++')], ['cell.ts:2', 3]);
    assert.equal((await client.pausedBy(() => client.Debugger.stepInto())).at, 'cell.ts:3');
    await client.Debugger.resume();
    assert.equal(await pause.result, 4);
    assert.deepEqual([...new Set(client.scripts.values())].filter(Boolean), ['cell.ts']);
  });
});
