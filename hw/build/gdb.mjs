// Enough of GDB's remote protocol to stop the model, and read its registers and devices.
import { once } from 'node:events';
import { connect } from 'node:net';

const INTERRUPT = '\x03';
const REPLY_LIMIT_MS = 60e3;

/** @param {string} hex bytes, with the lowest first */
function numberOf(hex) {
  if (!/^([\da-f]{2})+$/.test(hex) || hex.length < 8) throw new Error(`the model said '${hex}'`);
  return BigInt(`0x${Buffer.from(hex, 'hex').reverse().toString('hex')}`);
}

export class Debugger {
  #socket;
  #received = '';
  /** @type {Map<string, number>} */
  #registers = new Map();

  /** @param {string} path of QEMU's socket */
  constructor(path) {
    this.#socket = connect(path).setEncoding('latin1');
    this.#socket.on('data', (text) => (this.#received += String(text)));
    this.#socket.on('end', () => this.#socket.destroy(new Error('the model has gone')));
  }

  /** Learns the model's registers. It has stopped, as it does for any new debugger. */
  async attach() {
    let number = 0;
    for (const [, file = ''] of (await this.#describe('target.xml')).matchAll(/href="(.*?)"/g)) {
      for (const [tag, name = ''] of (await this.#describe(file)).matchAll(
        /<reg name="(.*?)".*?>/g,
      )) {
        number = Number(/regnum="(\d+)"/.exec(tag)?.[1] ?? number);
        this.#registers.set(name, number++);
      }
    }
    await this.#ask('Qqemu.PhyMemMode:1');
  }

  /** Lets the model go on. */
  async detach() {
    await this.#ask('D');
  }

  /** Lets the model run for a moment. */
  async runBriefly() {
    this.#send('c');
    await new Promise((resolve) => setTimeout(resolve, 10));
    this.#socket.write(INTERRUPT);
    await this.#reply();
  }

  /** @param {string | number} which a name, or the protocol's number */
  async register(which) {
    const number = typeof which === 'number' ? which : this.#registers.get(which);
    if (number === undefined) throw new Error(`the model has no register ${which}`);
    return numberOf(await this.#ask(`p${number.toString(16)}`));
  }

  /**
   * @param {number} address physical
   * @param {4 | 8} size
   */
  async read(address, size) {
    return numberOf(await this.#ask(`m${address.toString(16)},${size}`));
  }

  /** @param {string} file */
  async #describe(file) {
    for (let text = ''; ;) {
      const part = await this.#ask(`qXfer:features:read:${file}:${text.length.toString(16)},700`);
      text += part.slice(1);
      if (!part.startsWith('m')) return text;
    }
  }

  /** @param {string} request */
  #send(request) {
    const sum = Buffer.from(request).reduce((a, b) => a + b) % 256;
    this.#socket.write(`$${request}#${sum.toString(16).padStart(2, '0')}`);
  }

  /** @param {string} request */
  #ask(request) {
    this.#send(request);
    return this.#reply();
  }

  async #reply() {
    let packet;
    while (!(packet = /\$(.*?)#../s.exec(this.#received)))
      await once(this.#socket, 'data', { signal: AbortSignal.timeout(REPLY_LIMIT_MS) });
    this.#received = this.#received.slice(packet.index + packet[0].length);
    this.#socket.write('+');
    return packet[1] ?? '';
  }

  close() {
    this.#socket.destroy();
  }
}
