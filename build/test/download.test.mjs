// A pinned file comes from the mirror, or else from the snapshot archive, and always has its hash.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { it } from 'node:test';
import { MockDebian, NEEDS_APT, digest } from './mock-debian.mjs';

const SPEC = 'thing=1.2+dfsg-3~deb12u1';
const FILES = {
  deb: 'thing_1.2+dfsg-3~deb12u1_amd64.deb',
  'deb-src': 'thing_1.2+dfsg.orig.tar.xz',
};

function pinned(context, type) {
  const debian = new MockDebian(context);
  const vars = { thing_package: SPEC, thing_file: FILES[type], thing_sha256: digest('pinned') };
  debian.write({ 'donky/DEPS': `vars = ${JSON.stringify(vars, null, 2)}` });
  const program = `import { download } from './build/lib/apt.mjs';
    console.log(...(await download('${type}', 'thing')));`;
  const download = async () => {
    const result = await debian.node('--input-type=module', '--eval', program);
    return { ...result, text: result.ok && readFileSync(result.stdout.trim(), 'utf8') };
  };
  return { debian, download };
}

for (const [type, file] of Object.entries(FILES)) {
  it(`takes a ${type} from the mirror while it is there`, NEEDS_APT, async (context) => {
    const { debian, download } = pinned(context, type);
    debian.serve('bookworm-security', SPEC, { [file]: 'pinned' });
    const { text, stderr } = await download();
    assert.equal(text, 'pinned', stderr);
    assert.deepEqual(debian.requests, []);
  });

  it(`takes a withdrawn ${type} from the snapshot archive, once`, NEEDS_APT, async (context) => {
    const { debian, download } = pinned(context, type);
    debian.serve('bookworm', 'thing=2-1', { [file.replace('1.2', '2')]: 'newer' });
    debian.archive(SPEC, { [file.replace('thing', 'other')]: 'other', [file]: 'pinned' });
    const { text, stderr } = await download();
    assert.equal(text, 'pinned', stderr);
    assert.equal(debian.requests[1], `/file/${digest('pinned', 'sha1')}`);
    debian.requests.length = 0;
    assert.equal((await download()).text, 'pinned');
    assert.deepEqual(debian.requests, []);
  });
}

it(
  'refuses a file with another hash from either, and keeps nothing',
  NEEDS_APT,
  async (context) => {
    const { debian, download } = pinned(context, 'deb');
    debian.archive(SPEC, { [FILES.deb]: 'forged' });
    const fromArchive = await download();
    assert.equal(fromArchive.ok, false);
    assert.match(fromArchive.stderr, /Hash Sum mismatch/);

    debian.serve('bookworm', SPEC, { [FILES.deb]: 'forged' });
    const fromMirror = await download();
    assert.equal(fromMirror.ok, false);
    assert.match(fromMirror.stderr, /sha256sum --check --strict failed/);
  },
);

it('says what is missing when the archive lacks it too', NEEDS_APT, async (context) => {
  const { debian, download } = pinned(context, 'deb-src');
  assert.match((await download()).stderr, /404.*could not get .*DONKY_DEBIAN_SNAPSHOT/s);
  debian.archive(SPEC, { 'other.tar.xz': 'pinned' });
  assert.match((await download()).stderr, /lists no thing_1\.2\+dfsg\.orig\.tar\.xz in thing=/);
});
