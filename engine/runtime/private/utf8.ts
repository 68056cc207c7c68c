// What whatwg-url needs of two globals that the private context lacks.

export class TextEncoder {
  encode(text: string): Uint8Array {
    const bytes = new Uint8Array(engine.utf8Length(text));
    engine.writeUtf8(text, bytes);
    return bytes;
  }
}

export class TextDecoder {
  decode(bytes: Uint8Array): string {
    return engine.readUtf8(bytes);
  }
}
