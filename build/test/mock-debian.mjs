// A copy of the build scripts, with a Debian mirror and a snapshot archive that hold tiny files.
import { execFile, execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { DEBIAN, RELEASES } from '../lib/debian.mjs';
import { ROOT } from '../lib/deps.mjs';

/** Options for a test that uses the mock, which the real apt reads. */
export const NEEDS_APT = { skip: !DEBIAN && 'it takes the apt of Debian 12 or 13' };

/** @typedef {Record<string, string | Buffer>} Files by name */

/** @param {string | Buffer} bytes */
export function digest(bytes, algorithm = 'sha256') {
  return createHash(algorithm).update(bytes).digest('hex');
}

export class MockDebian {
  folder = mkdtempSync(join(tmpdir(), 'donky-'));
  /** @type {string[]} the paths that the snapshot archive was asked for */
  requests = [];
  /** @type {Map<string, string | Buffer>} what it answers, by path */
  #archive = new Map();
  /** @type {Map<string, string>} the mirror's lists, by path */
  #lists = new Map();
  #server = createServer((request, response) => {
    const path = decodeURIComponent(request.url ?? '');
    this.requests.push(path);
    const body = this.#archive.get(path);
    // The archive sends a client on from a file's hash to its name.
    const named = [...this.#archive.keys()].find((each) => each.startsWith(`${path}/`));
    if (body !== undefined) response.end(body);
    else response.writeHead(named ? 302 : 404, named ? { location: named } : {}).end();
  }).listen(0, '127.0.0.1');

  /** @param {import('node:test').TestContext} context */
  constructor(context) {
    context.after(() => {
      this.#server.close();
      rmSync(this.folder, { recursive: true });
    });
    cpSync(join(ROOT, 'build'), this.path('donky/build'), { recursive: true });
    const sources = ['', '-security'].map(
      (suffix) => `deb copy:${this.path('mirror')} ${DEBIAN?.name}${suffix} main\n`,
    );
    this.write({ 'apt/sources.list': sources.join(''), 'apt/lists/partial/.keep': '' });
    this.acceptUnsigned(true);
    // apt passes over an empty list.
    for (const { name } of RELEASES) {
      for (const suite of [name, `${name}-security`]) this.serve(suite, 'a=1', { 'a_1.dsc': 'a' });
    }
  }

  /** @param {string} path */
  path(path) {
    return join(this.folder, path);
  }

  /** @param {string} path */
  read(path) {
    return readFileSync(this.path(path), 'utf8');
  }

  /** @param {Files} files */
  write(files, under = '') {
    for (const [name, bytes] of Object.entries(files)) {
      const path = this.path(join(under, name));
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, bytes);
    }
  }

  /**
   * Returns the bytes of a .tar.xz.
   * @param {Files} files
   */
  tarball(files, date = '2020-01-01') {
    const under = 'tarball';
    rmSync(this.path(under), { recursive: true, force: true });
    this.write(files, under);
    const flags = ['-c', '-I', 'xz -0', `--mtime=${date} 12:00 UTC`];
    return execFileSync('tar', [...flags, ...Object.keys(files)], { cwd: this.path(under) });
  }

  /**
   * The mirror has no signatures, so apt must be told to do without.
   * @param {boolean} accept
   */
  acceptUnsigned(accept) {
    const settings = {
      'Dir::Etc': this.path('apt'),
      'Dir::State::lists': this.path('apt/lists'),
      'Dir::Cache': this.path('apt'),
      'Acquire::AllowInsecureRepositories': accept,
      'APT::Get::AllowUnauthenticated': accept,
      'Acquire::Retries': 0,
    };
    const lines = Object.entries(settings).map(([name, value]) => `${name} "${value}";\n`);
    this.write({ 'apt/settings': lines.join(''), 'apt/apt.conf.d/.keep': '' });
  }

  /** @type {(suite: string, list: string, stanza: string) => void} */
  #list = (suite, list, stanza) => {
    const key = `${suite}/main/${list}`;
    this.#lists.set(key, (this.#lists.get(key) ?? '') + stanza);
    const sums = [...this.#lists]
      .filter(([path]) => path.startsWith(`${suite}/`))
      .map(([path, text]) => ` ${digest(text)} ${text.length} ${path.slice(suite.length + 1)}\n`);
    const release = `Codename: ${suite}\nDate: Wed, 01 Jan 2020 00:00:00 UTC\nSHA256:\n${sums.join('')}`;
    this.write(
      { [key]: this.#lists.get(key) ?? '', [`${suite}/Release`]: release },
      'mirror/dists',
    );
  };

  /**
   * Puts a package on the mirror. It is a binary one if its first file is a .deb.
   * @param {string} suite
   * @param {string} spec as NAME=VERSION
   * @param {Files} files
   */
  serve(suite, spec, files) {
    const [name, version] = spec.split('=');
    const head = `Package: ${name}\nVersion: ${version}\nArchitecture: amd64\n`;
    const entries = Object.entries(files);
    const [file = '', bytes = ''] = entries[0] ?? [];
    this.write(files, 'mirror/pool');
    if (file.endsWith('.deb')) {
      const fields = `Filename: pool/${file}\nSize: ${bytes.length}\nSHA256: ${digest(bytes)}`;
      this.#list(suite, 'binary-amd64/Packages', `${head}${fields}\n\n`);
    } else {
      const sums = entries.map(([each, data]) => ` ${digest(data)} ${data.length} ${each}\n`);
      const fields = `Binary: ${name}\nDirectory: pool\nChecksums-Sha256:\n${sums.join('')}`;
      this.#list(suite, 'source/Sources', `${head}${fields}\n`);
    }
  }

  /**
   * Puts a package in the snapshot archive.
   * @param {string} spec
   * @param {Files} files
   */
  archive(spec, files) {
    const entries = Object.entries(files).map(([name, bytes]) => {
      const hash = digest(bytes, 'sha1');
      this.#archive.set(`/file/${hash}/${name}`, bytes);
      return { name, hash };
    });
    const version = spec.replace('=', '/');
    const isBinary = entries[0]?.name.endsWith('.deb');
    const path = isBinary ? `binary/${version}/binfiles` : `package/${version}/srcfiles`;
    const answer = {
      result: entries.map(({ hash }) => ({ hash })),
      fileinfo: Object.fromEntries(entries.map(({ name, hash }) => [hash, [{ name }]])),
    };
    this.#archive.set(`/mr/${path}?fileinfo=1`, JSON.stringify(answer));
  }

  /**
   * Runs Node in the copy.
   * @param {string[]} args
   * @returns {Promise<{ ok: boolean, stdout: string, stderr: string }>}
   */
  async node(...args) {
    if (!this.#server.listening) await once(this.#server, 'listening');
    const { port } = /** @type {import('node:net').AddressInfo} */ (this.#server.address());
    const env = {
      PATH: process.env.PATH,
      APT_CONFIG: this.path('apt/settings'),
      DONKY_CACHE: this.path('cache'),
      DONKY_DEBIAN_SNAPSHOT: `http://127.0.0.1:${port}/`,
    };
    return new Promise((resolve) => {
      execFile(process.execPath, args, { cwd: this.path('donky'), env }, (error, stdout, stderr) =>
        resolve({ ok: !error, stdout, stderr }),
      );
    });
  }
}
