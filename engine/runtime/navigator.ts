// It tells a script which runtime it is in, and nothing about the host.
// Globals: Navigator, navigator
import { KEY, defineInterface, requireKey } from './shared/idl';

export class Navigator {
  readonly #facts = { userAgent: 'Donky', platform: '', hardwareConcurrency: 1 };
  #languages: readonly string[] = [];

  constructor(key: unknown = undefined) {
    requireKey(key);
  }

  get userAgent(): string {
    return this.#facts.userAgent;
  }

  get platform(): string {
    return this.#facts.platform;
  }

  get hardwareConcurrency(): number {
    return this.#facts.hardwareConcurrency;
  }

  get language(): string | undefined {
    return this.#currentLanguages()[0];
  }

  get languages(): readonly string[] {
    return this.#currentLanguages();
  }

  /** A clone may have another locale than its snapshot had. */
  #currentLanguages(): readonly string[] {
    const locale = engine.defaultLocale();
    if (this.#languages[0] !== locale) this.#languages = Object.freeze([locale]);
    return this.#languages;
  }
}
defineInterface(Navigator, 'Navigator');

export const navigator = new Navigator(KEY);
