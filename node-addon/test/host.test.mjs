// The host is undisturbed by its tenants.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { arenaOf } from './proc.mjs';
import { PATIENT, ROOT, onEachBackend, runNode, temporaryFolder } from './support.mjs';

const SCENARIOS = join(ROOT, 'node-addon/test/host-scenarios.mjs');

onEachBackend(({ isolation, arm }) => {
  const env = { ...process.env, DONKY_ISOLATION: isolation };
  const under = (limit, ...args) =>
    spawnSync('sh', ['-c', `ulimit ${limit}; exec "$@"`, 'sh', process.execPath, ...args], {
      env,
      encoding: 'utf8',
      timeout: PATIENT,
      killSignal: 'SIGKILL',
    });
  const play = (...args) => under('-c 0', ...args);
  const assertFinishes = ({ status, signal, stdout, stderr }) =>
    assert.deepEqual(
      { status, signal, stdout, stderr },
      { status: 0, signal: null, stdout: 'finished\n', stderr: '' },
    );

  for (const [scenario, title] of Object.entries({
    signals: 'runs signal handlers, installed before or after the first tenant',
    children: 'starts and reaps children, with their signals as they were',
    profiler: "profiles, and charges a tenant's time to its caller",
    lateAddon: 'runs the signal handler of an addon that is loaded later',
    wasm: "traps the host's own WebAssembly",
    workers: 'has tenants in worker threads, and terminates one in mid-call',
    busyWorkers: 'terminates workers whose tenants spin, wait or call the host',
    idle: 'exits by itself with idle tenants, and with timers that no call waits for',
    faultyHandler: "gets its own handler's exception as an uncaught one",
    forgotten: 'frees a tenant that it has forgotten',
    deepStack: 'can call a tenant with its own stack nearly full',
  })) {
    it(title, () => assertFinishes(play('--expose-gc', SCENARIOS, scenario)));
  }

  it('runs under --cpu-prof, and exits by itself with a tenant alive', (context) => {
    const folder = temporaryFolder(context);
    assertFinishes(play('--cpu-prof', `--cpu-prof-dir=${folder}`, SCENARIOS, 'spin'));
    assert.ok(
      JSON.parse(readFileSync(join(folder, readdirSync(folder)[0]), 'utf8')).samples.length > 10,
    );
  });

  it('still crashes and exits normally', () => {
    assert.equal(play(SCENARIOS, 'crash').signal, 'SIGSEGV');
    assert.equal(play(SCENARIOS, 'trap').signal, 'SIGILL');
    assert.equal(play(SCENARIOS, 'abort').signal, 'SIGABRT');
    assert.equal(play(SCENARIOS, 'exit').status, 7);
  });

  it('can be interrupted or killed while a tenant spins', () => {
    for (const signal of ['SIGINT', 'SIGSEGV'])
      assert.equal(play(SCENARIOS, 'killed', signal).signal, signal);
  });

  it('gets an error, not a smaller sandbox, when address space is limited', () => {
    const { status, stderr } = under(
      `-v ${isolation === 'riscv' ? 2_000_000 : 64_000_000}`,
      SCENARIOS,
      'spin',
    );
    assert.equal(status, 1);
    assert.match(stderr, /could not reserve address space for a domain.*ulimit -v/);
  });

  if (isolation === 'spaces') return;

  it("does not copy a tenant's pages when it forks or dumps core", () => {
    const mappings = arenaOf(arm());
    assert.ok(mappings.length > 20);
    assert.deepEqual(
      mappings.filter((mapping) => !mapping.flags.includes('dc') || !mapping.flags.includes('dd')),
      [],
    );
  });

  it('refuses to let a second copy of the addon take over', (context) => {
    const copy = temporaryFolder(context);
    const skip = (path) => !path.includes('licences') && !path.endsWith('donky-engine');
    cpSync(join(ROOT, 'dist'), copy, { recursive: true, filter: skip });
    const script = 'for (const path of process.argv.slice(1)) new (require(path).Tenant)()';
    const { stderr } = runNode(['-e', script, ROOT, copy], { env });
    assert.match(stderr, /another copy of Donky runs domains in this process/);
  });
});
