interface Parts {
  stacks: typeof import('../stacks');
}

interface PrivateParts {
  'source-maps': typeof import('../private/source-maps');
}

interface Natives {
  /** About how many bytes the tenant can still take. With `collect`, garbage is collected first. */
  freeMemory(collect: boolean): number;
}

declare module 'sucrase/dist/esm/TokenProcessor.js' {
  export default class TokenProcessor {
    code: string;
    tokens: { start: number; end: number }[];
    tokenIndex: number;
    resultCode: string;
    resultMappings: (number | undefined)[];
    currentTokenCode(): string;
    previousWhitespaceAndComments(): string;
    replaceToken(text: string): void;
    replaceTokenTrimmingLeftWhitespace(text: string): void;
    removeInitialToken(): void;
  }
}

declare module 'sucrase/dist/esm/transformers/RootTransformer.js' {
  import type TokenProcessor from 'sucrase/dist/esm/TokenProcessor.js';
  export default class RootTransformer {
    tokens: TokenProcessor;
    /** `mappings` has the index in `code` of each token. */
    transform(): { code: string; mappings: (number | undefined)[] };
  }
}
