// SunSpider's tests, for the benchmarks and for hw/.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';
import { downloadUnpinned } from '../build/lib/apt.mjs';
import { cached, hashOf } from '../build/lib/cache.mjs';
import { pin } from '../build/lib/deps.mjs';
import { capture, run, say } from '../build/lib/shell.mjs';

const SUNSPIDER = 'sunspider-test-contents.js';

/** It is inside Firefox's source, whose version moves, so only the file itself is pinned. */
export async function fetchSunSpider() {
  const folder = await cached(`sunspider-${hashOf(pin('sunspider_sha256'))}`, (result) => {
    const cwd = join(result, 'source');
    mkdirSync(cwd);
    downloadUnpinned('deb-src', pin('sunspider_package'), cwd);
    const archive = readdirSync(cwd).find((name) => name.endsWith('.orig.tar.xz')) ?? '';
    say('unpacking SunSpider, which takes a minute or two');
    const member = ['--wildcards', `*/sunspider-1.0.1/sunspider-1.0.1/${SUNSPIDER}`];
    run('tar', ['--extract', '--file', archive, '--transform=s,.*/,,', ...member], { cwd });
    const input = `${pin('sunspider_sha256')}  ${SUNSPIDER}\n`;
    capture('sha256sum', ['--check', '--strict'], { cwd, input });
    renameSync(join(cwd, SUNSPIDER), join(result, SUNSPIDER));
    rmSync(cwd, { recursive: true });
  });
  return join(folder, SUNSPIDER);
}

/** @param {string} file */
export function sunspiderTests(file) {
  const pages = /** @type {string[]} */ (
    runInNewContext(`${readFileSync(file, 'utf8')};testContents`)
  );
  assert.equal(pages.length, 26);
  return Array.from(pages, (page) => {
    const script = /var _sunSpiderStartDate = new Date\(\);(.*)var _sunSpiderInterval/s.exec(page);
    const name = /<title>SunSpider (.*?)<\/title>/.exec(page)?.[1];
    assert.ok(name && script?.[1]);
    return { name, data: '', timed: script[1] };
  });
}
