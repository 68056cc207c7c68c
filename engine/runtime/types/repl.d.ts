interface Parts {
  repl: typeof import('../repl');
}

interface PrivateParts {
  'repl-compiler': typeof import('../private/repl-compiler');
}

interface Natives {
  /** `hook` is called once, before the next plain `eval`. */
  beforeScript(hook: () => void): void;
  /** What scripts have declared with a top-level `let`, `const` or `class`. */
  lexicalNames(): string[];
}
