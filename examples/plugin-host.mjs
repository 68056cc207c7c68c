// A plug-in host. Plug-ins listen for events and keep intervals, and one is reloaded after it spins.
import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Tenant } from 'donky';

/** @typedef {import('donky').ScriptFunction} Handler */

const DEADLINE_MS = 1000;
/** What the plug-ins listen to, and what the host hears from them. */
const [events, signs] = [new EventEmitter(), new EventEmitter()];

/** @type {(name: string, source: string) => Promise<() => void>} */
async function load(name, source) {
  /** @type {[string, Handler][]} */
  const handlers = [];
  const tenant = new Tenant({
    background: true,
    timeoutMs: DEADLINE_MS,
    turnLimitMs: 250,
    onUnhandledRejection: (error) => signs.emit('failure', name, error),
    globals: {
      host: {
        on(/** @type {string} */ event, /** @type {Handler} */ handler) {
          events.on(event, handler);
          handlers.push([event, handler]);
        },
        say: (/** @type {string} */ text) => void signs.emit('said', `${name}: ${text}`),
        tick: () => void signs.emit(`${name} ticks`),
      },
    },
  });
  await tenant.evalModule(source, { filename: `${name}.js` });
  return () => {
    for (const [event, handler] of handlers) events.off(event, handler);
    tenant.dispose();
  };
}

/** @param {string} file */
async function save(file) {
  events.emit('save', file);
  console.log(...(await once(signs, 'said')));
}

const unloadClock = await load('clock', 'setInterval(host.tick, 20);');
let unloadLinter = await load(
  'linter',
  `let broken = false;
  host.on('save', (file) => host.say('checked ' + file));
  host.on('break', () => { broken = true; });
  setInterval(function scan() { while (broken); }, 20);`,
);
await save('a.txt');

await sleep(DEADLINE_MS + 100);
await once(signs, 'clock ticks');
console.log("clock: still ticking, after its call's deadline");

events.emit('break');
const [name, error] = await once(signs, 'failure');
console.log(`${name}: ${error.message}, at ${/linter\.js:\d+/.exec(error.stack)?.[0]}`);
await once(signs, 'clock ticks');
console.log('clock: still ticking');

unloadLinter();
unloadLinter = await load(
  'linter',
  "host.on('save', (file) => host.say('version 2 checked ' + file));",
);
await save('b.txt');

unloadLinter();
unloadClock();
