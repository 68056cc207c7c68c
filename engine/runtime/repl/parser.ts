// Parses the JavaScript of one REPL input: a script that may also await, return, import and export.
import * as acorn from 'acorn';

export interface Parsed {
  text: string;
  program: acorn.Program;
  /** Whether it has `await` outside every function. */
  awaits: boolean;
  /** Each name that may stand for a variable, with the offsets at which it does. */
  mentions: Map<string, number[]>;
  /** The names of its variables, functions and parameters, at any depth. */
  variables: Set<string>;
  /** The names that it assigns to, but for those that are surely local. */
  assigned: Set<string>;
  /** Each `import.meta`. */
  metas: acorn.Node[];
}

export interface Failure {
  message: string;
  /** Both count from 1. */
  line: number;
  column: number;
  /** Whether more text could mend it. */
  incomplete: boolean;
}

/** What Acorn's plug-ins use of its parser. Its types leave these out. */
// eslint-disable-next-line @typescript-eslint/no-unused-vars -- only a class can declare getters to override
declare class Extensible {
  constructor(options: acorn.Options, input: string, start?: number);
  input: string;
  type: acorn.TokenType;
  start: number;
  end: number;
  pos: number;
  lastTokStart: number;
  lastTokEnd: number;
  value: unknown;
  scopeStack: Record<'var' | 'lexical', string[]>[];
  get inFunction(): boolean;
  get allowUsing(): boolean;
  parse(): acorn.Program;
  nextToken(): void;
  eat(type: acorn.TokenType): boolean;
  startNode(): acorn.Node;
  parseExpression(): acorn.Expression;
  parseExpressionStatement(node: acorn.Node, expression: acorn.Expression): acorn.Node;
  parseStatement(context: unknown, topLevel: boolean, exports: unknown): acorn.Node;
  parseImportMeta(node: acorn.Node): acorn.Node;
  parseClassId(node: acorn.Class, isStatement: unknown): void;
  declareName(name: string, kind: number, offset: number): void;
  checkLValSimple(target: acorn.AnyNode, binding?: number, clashes?: unknown): void;
  next(ignoreEscapes?: boolean): void;
  unexpected(offset?: number): never;
  raise(offset: number, message: string): never;
  raiseRecoverable(offset: number, message: string): never;
}

const { tokTypes: types } = acorn;
const OPTIONS: acorn.Options = {
  ecmaVersion: 'latest',
  allowAwaitOutsideFunction: true,
  allowImportExportEverywhere: true,
  allowReturnOutsideFunction: true,
  preserveParens: true,
};

class Refusal extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

/** The failure that is further on, which is from the reading that the author more likely meant. */
export function further(first: Failure, second: Failure | undefined): Failure {
  if (!second || first.incomplete) return first;
  const ahead = second.line - first.line || second.column - first.column;
  return second.incomplete || ahead > 0 ? second : first;
}

class InputParser extends (acorn.Parser as unknown as typeof Extensible) {
  readonly found: Omit<Parsed, 'text' | 'program'> = {
    awaits: false,
    mentions: new Map(),
    variables: new Set(),
    assigned: new Set(),
    metas: [],
  };
  /** Why the latest statement that starts with a brace is not an object. */
  notAnObject: Failure | undefined;
  #previous: acorn.TokenType | undefined;

  /** The input becomes the body of a function. */
  override get allowUsing(): boolean {
    return true;
  }

  override next(ignoreEscapes?: boolean): void {
    const isMember = this.#previous === types.dot || this.#previous === types.questionDot;
    if (this.type === types.name && !isMember) {
      const [name, { mentions }] = [this.value as string, this.found];
      if (!mentions.get(name)?.push(this.start)) mentions.set(name, [this.start]);
      if (name === 'await' && !this.inFunction) this.found.awaits = true;
    }
    this.#previous = this.type;
    super.next(ignoreEscapes);
  }

  override declareName(name: string, kind: number, offset: number): void {
    this.found.variables.add(name);
    super.declareName(name, kind, offset);
  }

  override checkLValSimple(target: acorn.AnyNode, binding?: number, clashes?: unknown): void {
    super.checkLValSimple(target, binding, clashes);
    if (binding || target.type !== 'Identifier') return;
    const { name } = target;
    const scopes = this.scopeStack.slice(1);
    if (!scopes.some((scope) => scope.lexical.includes(name) || scope.var.includes(name))) {
      this.found.assigned.add(name);
    }
  }

  override parseClassId(node: acorn.Class, isStatement: unknown): void {
    super.parseClassId(node, isStatement);
    if (node.id) this.found.variables.delete(node.id.name);
  }

  override parseImportMeta(node: acorn.Node): acorn.Node {
    this.found.metas.push(node);
    return super.parseImportMeta(node);
  }

  /** Braces at the end of the input are an object if they can be, and not a block. */
  override parseStatement(context: unknown, topLevel: boolean, exports: unknown): acorn.Node {
    if (topLevel && this.type === types.braceL && this.#isLastObject()) {
      return this.parseExpressionStatement(this.startNode(), this.parseExpression());
    }
    return super.parseStatement(context, topLevel, exports);
  }

  #isLastObject(): boolean {
    const ahead = new InputParser(OPTIONS, this.input, this.start);
    try {
      ahead.nextToken();
      const { type } = ahead.parseExpression();
      while (ahead.eat(types.semi));
      return type === 'ObjectExpression' && ahead.type === types.eof;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.notAnObject = error.failure;
      return false;
    }
  }

  /** Acorn does not say which token it means. */
  override unexpected(offset = this.start): never {
    if (offset !== this.start) return super.unexpected(offset);
    if (this.inFunction && this.input.slice(this.lastTokStart, this.lastTokEnd) === 'await') {
      this.raise(this.lastTokStart, 'await is only valid in async functions and at the top level');
    }
    const kind = this.type === types.name ? 'identifier' : 'token';
    const token = `${kind} '${this.input.slice(offset, Math.min(this.end, offset + 80))}'`;
    return this.raise(offset, `Unexpected ${this.type === types.eof ? 'end of input' : token}`);
  }

  override raise(offset: number, message: string): never {
    const { line, column } = acorn.getLineInfo(this.input, offset);
    const incomplete =
      offset === this.input.length ||
      /^Unterminated (?:comment|template)/.test(message) ||
      (/^(?:Unterminated string|Missing catch)/.test(message) && this.pos >= this.input.length);
    throw new Refusal({ message, line, column: column + 1, incomplete });
  }

  override raiseRecoverable(offset: number, message: string): never {
    return this.raise(offset, message);
  }
}

export function parse(text: string): Parsed | Failure {
  const parser = new InputParser(OPTIONS, text);
  try {
    return { text, program: parser.parse(), ...parser.found };
  } catch (error) {
    if (error instanceof Refusal) return further(error.failure, parser.notAnObject);
    throw error;
  }
}
