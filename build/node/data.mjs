// Tables that Node keeps in C++, or beside code that needs sockets. They are the constants of Linux
// and of the protocols, and say nothing of the machine, so they come from the Node that builds.
import dns from 'node:dns';
import fs from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import os from 'node:os';
import { getSystemErrorMap } from 'node:util';

/** Each becomes a module of that name. */
export const DATA = {
  'data/dns': Object.fromEntries(Object.entries(dns).filter(([name]) => /^[A-Z_\d]+$/.test(name))),
  'data/errors': [...getSystemErrorMap()],
  'data/fs': fs.constants,
  'data/http': { METHODS: http.METHODS, STATUS_CODES: http.STATUS_CODES },
  'data/http2': http2.constants,
  'data/os': os.constants,
};
