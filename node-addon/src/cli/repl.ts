// `donky repl`: one tenant, which runs what is typed or piped in and prints each value.
import { constants } from 'node:os';
import { type CompleterResult, type Interface, createInterface } from 'node:readline';
import { clearScreenDown, moveCursor } from 'node:readline';
import { DonkyError } from '../base/errors';
import { CodeCache } from '../modules/code-cache';
import { partialResolver } from '../modules/npm-resolver';
import { unitOf } from '../modules/source';
import { type Level, WRITE_START } from '../tenant/console';
import type { TenantOptions } from '../tenant/options';
import { LOAD, Tenant } from '../tenant/tenant';
import { replScopeOf } from './import-scope';
import { STANDARD_STREAMS, printFailure } from './output';
import type { ProgramSettings } from './tenant-flags';

const HELP = `Enter JavaScript or TypeScript. Ctrl-C stops what is running, and _ is the last value.
.break  Forget the unfinished input
.exit   End the session, as Ctrl-D does
.help   Print this`;

const NAME = String.raw`[\p{ID_Start}$_][\p{ID_Continue}$]*`;
const WHOLE_NAME = new RegExp(`^${NAME}$`, 'u');
/** Only names and dots, so that completion calls nothing but getters. */
const LAST_PATH = new RegExp(
  `(?<![\\p{ID_Continue}$.])(?:((?:${NAME}\\.)*${NAME})\\.)?(${NAME})?$`,
  'u',
);
const COMPLETION_MS = 1000;

const { log, error } = STANDARD_STREAMS;

class Session {
  readonly #isTerminal = process.stdin.isTTY && process.stdout.isTTY;
  readonly #tenant: Tenant;
  readonly #filename: string;
  readonly #root: string | undefined;
  readonly #reader: Interface;
  /** The lines of an input that lacks its end. */
  #unfinished = '';
  #running: AbortController | undefined;
  #isPrompting = false;
  #isClosed = false;
  /** The exit status, once something other than the input's end has ended the session. */
  #status: number | undefined;

  constructor(options: TenantOptions, { root: given, env }: ProgramSettings) {
    const { root, filename, isVisible } = replScopeOf(given, process.stdin.isTTY);
    [this.#filename, this.#root] = [filename, given];
    this.#tenant = new Tenant({
      ...options,
      background: true,
      console: {
        log: this.#abovePrompt(log),
        warn: this.#abovePrompt(error),
        error: this.#abovePrompt(error),
        [WRITE_START]: this.#abovePrompt((level: Level, text: string) => {
          STANDARD_STREAMS[WRITE_START](level, this.#isPrompting ? `${text}\n` : text);
        }),
      } as TenantOptions['console'],
      onUnhandledRejection: this.#abovePrompt(this.#fail.bind(this)),
      modules: partialResolver(root, isVisible, env ? undefined : []).modules,
      nodeCompat: env ? { env } : false,
    });
    this.#reader = createInterface({
      input: process.stdin,
      crlfDelay: Infinity,
      ...(this.#isTerminal && { output: process.stdout, historySize: 1000 }),
      completer: (line: string, done: (error: null, result: CompleterResult) => void) => {
        void this.#complete(line).then((result) => {
          done(null, result);
        });
      },
    });
    this.#reader.on('close', () => (this.#isClosed = true));
  }

  /** Returns the exit status. */
  async run(): Promise<number> {
    const interrupt = this.#interrupt.bind(this);
    this.#reader.on('SIGINT', interrupt);
    process.on('SIGINT', interrupt);
    try {
      if (this.#isTerminal) log(`Donky, with ${this.#tenant.isolation} isolation. Try .help.`);
      this.#prompt();
      for await (const line of this.#reader) {
        this.#isPrompting = false;
        if (this.#status !== undefined || line.trim() === '.exit') break;
        await this.#take(line);
        this.#prompt();
      }
      return await this.#finish();
    } finally {
      process.off('SIGINT', interrupt);
      this.#reader.close();
      process.stdin.destroy();
      this.#tenant.dispose();
    }
  }

  async #finish(): Promise<number> {
    if (this.#isPrompting) log('');
    this.#isPrompting = false;
    if (this.#unfinished && this.#status === undefined) await this.#evaluate('', true);
    if (this.#status !== undefined) return this.#status;
    const code = await this.#tenant[LOAD]('finishProgram', [true]).catch((thrown: unknown) => {
      this.#fail(thrown);
      return this.#status ?? 1;
    });
    return typeof code === 'number' ? code & 255 : 0;
  }

  async #take(line: string): Promise<void> {
    const command = line.trim();
    if (command === '.break') this.#unfinished = '';
    else if (this.#unfinished) await this.#evaluate(`\n${line}`, false);
    else if (command === '.help') log(HELP);
    else if (/^\.[a-z]+$/.test(command)) error(`donky: There is no command ${command}. Try .help.`);
    else if (command !== '') await this.#evaluate(line, false);
  }

  async #evaluate(more: string, isWhole: boolean): Promise<void> {
    const source = this.#unfinished + more;
    const { signal } = (this.#running = new AbortController());
    this.#unfinished = '';
    try {
      const unit = unitOf(this.#filename, isWhole ? source : `${source}\n`, 'script');
      const text = await this.#tenant[LOAD]('repl', ['show', unit, isWhole], undefined, signal);
      if (typeof text === 'string') log(text);
      else this.#unfinished = source;
    } catch (thrown) {
      if (this.#status === undefined)
        this.#fail(thrown, thrown === signal.reason && signal.aborted);
      // It fails only if the tenant has ended or has no CPU time left, and then nothing runs.
      await this.#tenant[LOAD]('repl', ['stop']).catch(() => undefined);
    } finally {
      this.#running = undefined;
    }
  }

  #fail(thrown: unknown, wasInterrupted = false): void {
    if (thrown instanceof DonkyError && thrown.exitCode !== undefined) {
      this.#end(thrown.exitCode & 255);
      return;
    }
    if (wasInterrupted) error('donky: Interrupted');
    else printFailure(thrown, this.#root);
    if (!this.#tenant.disposed) return;
    error('donky: The tenant has ended, and this session with it');
    this.#end(1);
  }

  #end(status: number): void {
    this.#status ??= status;
    this.#isPrompting = false;
    this.#running?.abort();
    this.#reader.close();
  }

  #interrupt(): void {
    if (this.#running) this.#running.abort();
    else if (!this.#isTerminal) this.#end(128 + constants.signals.SIGINT);
    else {
      const wasEmpty = !this.#unfinished && !this.#reader.line;
      this.#reader.write(null, { ctrl: true, name: 'e' });
      this.#reader.write(null, { ctrl: true, name: 'u' });
      this.#unfinished = '';
      if (wasEmpty) this.#abovePrompt(log)('(To exit, press Ctrl-D or type .exit)');
      this.#prompt();
    }
  }

  #prompt(): void {
    if (!this.#isTerminal || this.#isClosed) return;
    this.#isPrompting = true;
    this.#reader.setPrompt(this.#unfinished ? '... ' : '> ');
    this.#reader.prompt(true);
  }

  /** What a timer prints must not land in the middle of what is being typed. */
  #abovePrompt<A extends unknown[]>(print: (...args: A) => void): (...args: A) => void {
    return (...args) => {
      const { cols, rows } = this.#isPrompting ? this.#reader.getCursorPos() : { cols: 0, rows: 0 };
      if (this.#isPrompting) {
        moveCursor(process.stdout, -cols, -rows);
        clearScreenDown(process.stdout);
      }
      print(...args);
      if (!this.#isPrompting) return;
      // The reader goes up by as many rows before it draws the line again.
      process.stdout.write('\n'.repeat(rows));
      this.#reader.prompt(true);
    };
  }

  async #complete(line: string): Promise<CompleterResult> {
    const [typed, path = '', prefix = ''] = LAST_PATH.exec(line.slice(-256)) ?? [];
    if (!typed) return [[], line];
    const request = this.#tenant[LOAD]('repl', ['complete', path, prefix], COMPLETION_MS);
    const names = await request.catch(() => []);
    const isName = (name: unknown): name is string =>
      typeof name === 'string' && WHOLE_NAME.test(name);
    return [Array.isArray(names) ? names.filter(isName).sort() : [], prefix];
  }
}

/** Returns the exit status. */
export async function repl(options: TenantOptions, settings: ProgramSettings): Promise<number> {
  const { cache: directory } = settings;
  const codeCache = directory === undefined ? undefined : new CodeCache({ directory });
  const status = await new Session({ ...options, codeCache }, settings).run();
  await codeCache?.flush();
  return status;
}
