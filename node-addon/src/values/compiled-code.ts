/**
 * A code cache, in a message for a tenant. V8 trusts its bytes, so the engine takes a cache in no
 * other form, and shows none of them to JavaScript.
 */
export class CompiledCode {
  constructor(readonly bytes: Uint8Array) {}
}
