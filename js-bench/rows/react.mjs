// A site that renders React, with `fresh` and without. It has no warm-up of its own.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort } from '../free-port.mjs';
import { askOnceUp, sampler, serveCommand, stop } from '../wrk.mjs';

/**
 * @typedef {object} Shop
 * @property {number} items on the page that is measured
 * @property {boolean} [streams] whether it uses `renderToReadableStream`
 * @property {boolean} [hidden] whether the home page is plain text, so that no link leads to React
 * @property {Record<string, string>} [env]
 */

const PACKAGES = fileURLToPath(new URL('../../node_modules', import.meta.url));
const MOST_WARMING_SAMPLES = 15;

/** @param {Shop} shop */
const sourceOf = ({ items, streams, hidden }) => `
import { createContext, useContext, useMemo, useState, type ReactNode } from 'react';
import { renderToReadableStream, renderToString } from 'react-dom/server';

interface Product { id: number; name: string; cents: number; tags: string[]; stock: number }

const PRODUCTS: Product[] = Array.from({ length: ${items} }, (_, id) => ({
  id, name: \`Lamp & shade \${id}\`, cents: 999 + id * 250, tags: ['home', id % 2 ? 'new' : 'sale'], stock: id % 7,
}));
const Visitor = createContext('guest');

function Layout({ children }: { children: ReactNode }) {
  const links = ['Offers', 'Products', 'Basket'];
  return <html lang="en">
    <head><meta charSet="utf-8" /><title>The shop</title></head>
    <body>
      <header className="top">
        <h1>The shop</h1>
        <nav>{links.map((link) => <a key={link} href={'/' + link.toLowerCase()}>{link}</a>)}</nav>
        <p>Hello, {useContext(Visitor)}</p>
      </header>
      {children}
      <footer>Since 1999</footer>
    </body>
  </html>;
}

function Card({ product }: { product: Product }) {
  const [count] = useState(1);
  const price = useMemo(() => (product.cents / 100).toFixed(2), [product]);
  return <li className={product.stock ? 'card' : 'card sold-out'} data-id={product.id}>
    <h2><a href={\`/products/\${product.id}\`}>{product.name}</a></h2>
    <p style={{ fontWeight: 600, marginTop: 4 }}>€{price}</p>
    {product.tags.map((tag) => <span key={tag} className="tag">{tag}</span>)}
    <button type="button" disabled={!product.stock}>Add {count}</button>
  </li>;
}

const Home = () => <main><h2>Welcome</h2><p>Lamps for every room.</p></main>;
const Products = () => <ul>{PRODUCTS.map((product) => <Card key={product.id} product={product} />)}</ul>;
const PAGES = new Map([${hidden ? '' : "['/', Home], "}['/products', Products]]);

export default {
  async fetch(request: Request) {
    const url = new URL(request.url);
    const Page = PAGES.get(url.pathname);
    if (!Page) return new Response('Not found', { status: 404 });
    const tree = <Visitor value={url.searchParams.get('name') ?? 'guest'}><Layout><Page /></Layout></Visitor>;
    const body = ${streams ? 'await renderToReadableStream' : 'renderToString'}(tree);
    return new Response(body, { headers: { 'content-type': 'text/html; charset=utf-8' } });
  },
};`;

/** The first is the one with a target. @type {[string, Shop][]} */
const SHOPS = [
  ['40 items', { items: 40 }],
  ['no items', { items: 0 }],
  ['500 items', { items: 500 }],
  ['40 items as a stream', { items: 40, streams: true }],
  ['40 items in the development build', { items: 40, env: { NODE_ENV: 'development' } }],
  ['40 items that no link leads to', { items: 40, hidden: true }],
];

/**
 * @param {Shop} shop
 * @param {boolean} fresh
 * @param {number} seconds
 * @param {number} workers
 * @returns {Promise<import('../harness.mjs').Contestant>}
 */
async function open(shop, fresh, seconds, workers = 1) {
  const [folder, port] = [mkdtempSync(join(tmpdir(), 'donky-')), await freePort()];
  const site = join(folder, 'shop');
  mkdirSync(site);
  writeFileSync(join(site, 'index.tsx'), sourceOf(shop));
  writeFileSync(join(site, 'donky.json'), JSON.stringify({ fresh, env: shop.env }));
  for (const name of ['react', 'react-dom']) {
    cpSync(join(PACKAGES, name), join(site, 'node_modules', name), { recursive: true });
  }
  const [program = '', ...args] = serveCommand(folder, port, 'spaces');
  const server = spawn(program, [...args, `--workers=${workers}`], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  let warm = !fresh;
  server.stdout.on('data', (lines) => (warm ||= String(lines).includes('"warm-up"')));

  const origin = `http://127.0.0.1:${port}`;
  const request = {
    method: 'GET',
    path: '/products?name=you',
    headers: { Host: 'shop.localhost', 'User-Agent': 'wrk', Accept: '*/*' },
  };
  const sample = sampler(origin, folder, [request], seconds);
  const close = () => stop(server, folder);
  try {
    const page = await askOnceUp(origin, request, server);
    assert.match(page, /Hello, <!-- -->you<.*<\/html>$/);
    assert.equal(page.split('<li ').length - 1, shop.items);
    // Both are measured as they are after some seconds of load.
    for (let i = 0; i < MOST_WARMING_SAMPLES && !warm; i++) await sample();
    if (seconds > 1) await sample();
    assert.equal(await askOnceUp(origin, request, server), page);
  } catch (error) {
    await close();
    throw error;
  }
  // No rate per CPU-second: each reset ends a thread, whose time the harness would miss.
  return { sample: () => sample().then(({ value, columns }) => ({ value, columns })), close };
}

/**
 * @param {import('../harness.mjs').Setting} setting
 * @returns {import('../harness.mjs').Row[]}
 */
export function freshRows({ quick }) {
  const seconds = quick ? 1 : 2;
  return (quick ? SHOPS.slice(0, 1) : SHOPS).map(([title, shop], index) => ({
    name: `A fresh site with React, ${title}`,
    unit: 'requests/s',
    higherIsBetter: true,
    baselines: ['not fresh'],
    rounds: quick ? 1 : 6,
    ...(index === 0 && { targets: { fresh: 3 } }),
    contestants: {
      fresh: () => open(shop, true, seconds),
      'not fresh': () => open(shop, false, seconds),
    },
  }));
}

/**
 * One instance renders on one core, so this site is one that workers can speed up.
 * @param {import('../harness.mjs').Setting} setting
 * @returns {import('../harness.mjs').Row[]}
 */
export function workerRows({ quick }) {
  const row = {
    name: 'Workers, for a site with React and 40 items',
    unit: 'requests/s',
    higherIsBetter: true,
    baselines: ['one worker'],
    rounds: 6,
    contestants: {
      'two workers': () => open({ items: 40 }, false, 2, 2),
      'one worker': () => open({ items: 40 }, false, 2, 1),
    },
  };
  return quick ? [] : [row];
}
