import {
  defineInterface,
  requireArguments,
  toDictionary,
  toNumber,
  toScalars,
} from '../shared/idl';

export class CloseEvent extends engine.use('events', 'Event') {
  readonly #code: number;
  readonly #reason: string;
  readonly #wasClean: boolean;

  constructor(type: unknown, init: unknown = undefined) {
    requireArguments(arguments.length, 1);
    super(type, init);
    const { code, reason = '', wasClean } = toDictionary(init);
    this.#code = toNumber(code) & 0xffff;
    this.#reason = toScalars(reason);
    this.#wasClean = Boolean(wasClean);
  }

  get code(): number {
    return this.#code;
  }

  get reason(): string {
    return this.#reason;
  }

  get wasClean(): boolean {
    return this.#wasClean;
  }
}
defineInterface(CloseEvent, 'CloseEvent');
