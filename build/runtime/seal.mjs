// Rewrites a bundle so that it runs the same whatever a script has done to the built-ins.
//
// Much of JavaScript's syntax looks something up on a prototype that the script shares: `a.push(b)`,
// `a.x = b`, `[...a]`, `await a`. Each such form becomes a call of an operation in
// engine/runtime/bootstrap/operations.ts, which uses what the prototype held before any script ran.
// A form that has no such operation fails the build.

/** @typedef {import('./syntax.mjs').Node} Node */
/** @typedef {import('./syntax.mjs').Source} Source */
/** @typedef {import('acorn').MemberExpression} Member */

/** Starts every name that is added to the bundle. */
const PREFIX = '$_';

const OPERATIONS =
  `apply awaitable call constructorOf get has inherits instanceOf invoke isArray iterate
  objectPrototype resolution set sharedKeys toString view`.split(/\s+/);

/**
 * The globals that are constants in a part, and those that are read from the runtime when used.
 * @typedef {{ language: Set<string>, runtime: Set<string> }} Globals
 */

/** The commonest reads, where the answer needs no search. */
const SHORT_CUTS = new Map([
  ['length', 'if(typeof o=="string"||$_isArray(o))return o.length;'],
  ['call', 'if(typeof o=="function")return $_functionCall;'],
]);

/**
 * Whether a shared prototype has, or has had, a property of that name.
 * @param {string} name
 */
function mayBeShared(name) {
  const added = `"${name}"in $_objectPrototype`;
  // V8 optimises that test away, but not this one, which libraries' own fields can do without.
  return name.startsWith('_') && name !== '__proto__' ? added : `($_sharedKeys.${name}||${added})`;
}

/**
 * For each name, a small function does the access, so that V8 can cache and inline it. Most names
 * are on no shared prototype, and for those the plain access is right. It is also right if the
 * object's prototype is the one that `get` has noted as the name's home.
 * @type {Record<'read' | 'write' | 'update' | 'send', (name: string) => string>}
 */
const ACCESSORS = {
  read: (name) => {
    const short = SHORT_CUTS.get(name) ?? '';
    const away = `${mayBeShared(name)}&&!$_inherits(o,$_homes.${name})`;
    return `(o){${short}return ${away}?$_get(o,"${name}",$_homes):o.${name}}`;
  },
  write: (name) => `(o,v){return ${mayBeShared(name)}?$_set(o,"${name}",v):o.${name}=v}`,
  update: (name) => `(o){return ${mayBeShared(name)}?$_view(o):o}`,
  send: (name) => `(o,...a){return $_apply($_read_${name}(o),o,a)}`,
};

class Sealer {
  /** @type {Map<string, string>} each accessor's definition, by its name */
  accessors = new Map();
  /** @type {Map<string, string>} the same for constants, each of which may use earlier ones */
  constants = new Map([['$_functionCall', '$_get($_get,"call")']]);
  #temporaries = 0;
  #inAsync = false;
  #source;
  #globals;

  /** @param {Source} source @param {Globals} globals */
  constructor(source, globals) {
    this.#source = source;
    this.#globals = globals;
  }

  /** @param {Node} node @returns {string} */
  emit = (node) => {
    const text = this.#rewrite(node);
    // The space keeps it apart from a keyword before it.
    return text === undefined ? this.#source.splice(node, this.emit) : ` ${text}`;
  };

  /** @param {Node} node @returns {string | undefined} undefined if only its children change */
  #rewrite(node) {
    switch (node.type) {
      case 'Identifier':
        if (node.name.startsWith(PREFIX))
          throw this.#refuse(node, `a name that starts with ${PREFIX}`);
        return this.#globals.runtime.has(this.#source.globalAt(node) ?? '')
          ? `engine.global("${node.name}")`
          : undefined;
      case 'Property':
        return node.shorthand && node.key.type === 'Identifier'
          ? `${node.key.name}:${this.emit(node.value)}`
          : undefined;
      case 'MemberExpression':
        if (!this.#isLookup(node)) return undefined;
        return this.#constant(node) ?? this.#read(this.#value(node.object), node);
      case 'AssignmentExpression':
        return this.#assignment(node);
      case 'UpdateExpression':
        return this.#with(node, node.argument, this.#target(node.argument));
      case 'UnaryExpression':
        return node.operator === 'delete'
          ? `delete ${this.#source.splice(node.argument, this.emit)}`
          : undefined;
      case 'CallExpression':
        return this.#call(node);
      case 'NewExpression':
        return `new($_constructorOf(${this.#value(node.callee)}))(${this.#list(node.arguments)})`;
      case 'BinaryExpression':
        if (node.left.type === 'PrivateIdentifier') return undefined;
        if (node.operator === 'in') return `$_has(${this.#list([node.left, node.right])})`;
        if (node.operator !== 'instanceof') return undefined;
        return `$_instanceOf(${this.#list([node.left, node.right])})`;
      case 'ObjectExpression':
        // Spreading an object copies only its own properties.
        return this.#source.splice(node, (child) =>
          child.type === 'SpreadElement' ? `...${this.#value(child.argument)}` : this.emit(child),
        );
      case 'SpreadElement':
        return `...$_iterate(${this.#value(node.argument)})`;
      case 'YieldExpression':
        return node.delegate && node.argument
          ? `yield*$_iterate(${this.#value(node.argument)})`
          : undefined;
      case 'ForOfStatement':
        return this.#forOf(node);
      case 'ForInStatement':
        if (node.left.type === 'MemberExpression') throw this.#refuse(node, 'this target');
        return undefined;
      case 'AwaitExpression':
        return `await $_awaitable(${this.#value(node.argument)})`;
      case 'ReturnStatement':
        return node.argument && this.#inAsync
          ? `return ${this.#result(node.argument)};`
          : undefined;
      case 'VariableDeclarator':
        return node.id.type !== 'Identifier' && node.init
          ? this.#bind(node.id, this.#value(node.init))
          : undefined;
      case 'ArrowFunctionExpression':
      case 'FunctionDeclaration':
      case 'FunctionExpression':
        return this.#function(node);
      case 'ArrayPattern':
      case 'ObjectPattern':
        throw this.#refuse(node, 'destructuring outside a declaration');
      case 'ChainExpression':
      case 'ImportExpression':
      case 'TaggedTemplateExpression':
        throw this.#refuse(node, `a ${node.type}`);
      default:
        return undefined;
    }
  }

  /** @param {Node} node @param {string} what */
  #refuse(node, what) {
    return this.#source.error(node, `A sealed part cannot use ${what}`);
  }

  #temporary() {
    return `${PREFIX}${++this.#temporaries}`;
  }

  /** An expression, fit to be an argument. @param {Node} node */
  #value(node) {
    return node.type === 'SequenceExpression' ? `(${this.emit(node)})` : this.emit(node);
  }

  /** @param {Node[]} nodes */
  #list(nodes) {
    return nodes.map((node) => this.#value(node)).join();
  }

  /** @param {Node} node @param {Node} child @param {string} text what replaces the child */
  #with(node, child, text) {
    return this.#source.splice(node, (each) => (each === child ? text : this.emit(each)));
  }

  /** Whether it may search a prototype. @param {Node} node @returns {node is Member} */
  #isLookup(node) {
    return (
      node.type === 'MemberExpression' &&
      node.property.type !== 'PrivateIdentifier' &&
      node.object.type !== 'Super' &&
      this.#source.globalAt(node.object) !== 'engine'
    );
  }

  /** @param {{ computed: boolean, property: Node }} member @returns {string | undefined} */
  #nameOf({ computed, property }) {
    return !computed && property.type === 'Identifier' ? property.name : undefined;
  }

  /**
   * A built-in's property, such as `Object.prototype.hasOwnProperty`, is read once, at the start.
   * @param {Node} node
   * @returns {string | undefined} the constant's name
   */
  #constant(node) {
    const global = this.#source.globalAt(node) ?? '';
    if (this.#globals.language.has(global)) return global === 'globalThis' ? undefined : global;
    if (node.type !== 'MemberExpression') return undefined;
    const name = this.#nameOf(node);
    const object = name === undefined ? undefined : this.#constant(node.object);
    if (object === undefined) return undefined;
    const constant = `${PREFIX}${object.replace(PREFIX, '')}$${name}`;
    this.constants.set(constant, `${object}&&$_get(${object},"${name}")`);
    return constant;
  }

  /** @param {keyof typeof ACCESSORS} kind @param {string} name */
  #accessor(kind, name) {
    const accessor = `${PREFIX}${kind}_${name}`;
    this.accessors.set(accessor, `function ${accessor}${ACCESSORS[kind](name)}`);
    return accessor;
  }

  /** @param {string} object @param {{ computed: boolean, property: Node }} member */
  #read(object, member) {
    const name = this.#nameOf(member);
    if (name !== undefined) return `${this.#accessor('read', name)}(${object})`;
    return `$_get(${object},${this.#value(member.property)})`;
  }

  /** What an operator such as `+=` both reads and writes. @param {Node} node */
  #target(node) {
    if (!this.#isLookup(node)) return this.emit(node);
    const name = this.#nameOf(node);
    const object = this.#value(node.object);
    if (name !== undefined) return ` ${this.#accessor('update', name)}(${object}).${name}`;
    return ` $_view(${object})[${this.emit(node.property)}]`;
  }

  /** @param {import('acorn').AssignmentExpression} node */
  #assignment(node) {
    const { left, operator, right } = node;
    if (!this.#isLookup(left)) return undefined;
    if (operator !== '=') return this.#with(node, left, this.#target(left));
    const name = this.#nameOf(left);
    if (name === undefined) return `$_set(${this.#list([left.object, left.property, right])})`;
    return `${this.#accessor('write', name)}(${this.#list([left.object, right])})`;
  }

  /** @param {import('acorn').CallExpression} node */
  #call({ callee, arguments: args }) {
    if (this.#source.globalAt(callee) === 'String') return `$_toString(${this.#list(args)})`;
    if (!this.#isLookup(callee)) return undefined;
    // These can be evaluated twice.
    const { object } = callee;
    if (['Identifier', 'ThisExpression'].includes(object.type) || this.#constant(object)) {
      return `$_call(${this.emit(callee)},${this.#list([callee.object, ...args])})`;
    }
    const name = this.#nameOf(callee);
    if (name === undefined) return `$_invoke(${this.#list([object, callee.property, ...args])})`;
    this.#accessor('read', name);
    return `${this.#accessor('send', name)}(${this.#list([object, ...args])})`;
  }

  /**
   * Declarators that take `value` apart as `pattern` does.
   * @param {Node} pattern
   * @param {string} value
   * @returns {string}
   */
  #bind(pattern, value) {
    if (pattern.type === 'Identifier') return `${pattern.name}=${value}`;
    /** @type {string[]} */
    const nested = [];
    if (pattern.type === 'ArrayPattern') {
      const names = pattern.elements.map((each) => (each ? this.#flatten(each, nested) : ''));
      return [`[${names.join()}]=$_iterate(${value})`, ...nested].join();
    }
    const whole = this.#temporary();
    if (pattern.type === 'AssignmentPattern') {
      const chosen = `${whole}===void 0?${this.#value(pattern.right)}:${whole}`;
      nested.push(this.#bind(pattern.left, chosen));
    } else if (pattern.type === 'ObjectPattern') {
      for (const each of pattern.properties) {
        if (each.type === 'RestElement') throw this.#refuse(each, 'the rest of an object');
        const member = { computed: each.computed, property: each.key };
        nested.push(this.#bind(each.value, this.#read(whole, member)));
      }
    }
    return [`${whole}=${value}`, ...nested].join();
  }

  /**
   * A parameter or an element with no pattern in it. What the pattern bound is added to `nested`.
   * @param {Node} node
   * @param {string[]} nested
   * @returns {string}
   */
  #flatten(node, nested) {
    if (node.type === 'Identifier') return node.name;
    if (node.type === 'RestElement') return `...${this.#flatten(node.argument, nested)}`;
    if (node.type === 'AssignmentPattern') {
      if (nested.length > 0 && node.right.type !== 'Literal') {
        throw this.#refuse(node, 'a computed default after a pattern');
      }
      return `${this.#flatten(node.left, nested)}=${this.#value(node.right)}`;
    }
    const name = this.#temporary();
    nested.push(this.#bind(node, name));
    return name;
  }

  /** @param {import('acorn').ForOfStatement} node */
  #forOf(node) {
    const { left, right, body } = node;
    const pattern = left.type === 'VariableDeclaration' ? left.declarations[0]?.id : undefined;
    if (node.await || !pattern || !('kind' in left)) throw this.#refuse(node, 'this kind of loop');
    /** @type {string[]} */
    const nested = [];
    const head = `${left.kind} ${this.#flatten(pattern, nested)} of $_iterate(${this.#value(right)})`;
    const start = nested.length > 0 ? `${left.kind} ${nested.join()};` : '';
    return `for(${head}){${start}${this.emit(body)}}`;
  }

  /** What a function returns. @param {Node} node */
  #result(node) {
    return this.#inAsync ? `$_resolution(${this.#value(node)})` : `(${this.emit(node)})`;
  }

  /** @param {Extract<Node, { params: unknown }>} node */
  #function(node) {
    // An empty one looks nothing up, and is the only way to the prototype of asynchronous iterators.
    const isEmpty = node.body.type === 'BlockStatement' && node.body.body.length === 0;
    if (node.async && node.generator && !isEmpty) throw this.#refuse(node, 'an async generator');
    const outer = this.#inAsync;
    this.#inAsync = node.async;
    /** @type {string[]} */
    const nested = [];
    const parameters = node.params.map((each) => this.#flatten(each, nested)).join();
    const start = nested.length > 0 ? `var ${nested.join()};` : '';
    const rest =
      node.body.type === 'BlockStatement'
        ? this.emit(node.body).slice(1, -1)
        : `return ${this.#result(node.body)}`;
    this.#inAsync = outer;
    if (node.type === 'ArrowFunctionExpression') {
      return `${node.async ? 'async' : ''}(${parameters})=>{${start}${rest}}`;
    }
    const { text } = this.#source;
    const head = text.slice(node.start, text.indexOf('(', node.start));
    return `${head}(${parameters}){${start}${rest}}`;
  }
}

/**
 * @param {Source} source
 * @param {Node[]} statements
 * @param {Globals} globals
 * @param {string[]} exports the variables that the part exports
 */
export function seal(source, statements, globals, exports) {
  const sealer = new Sealer(source, globals);
  const body = statements.map(sealer.emit).join('');
  const imports = OPERATIONS.map((name) => `${name}:${PREFIX}${name}`).join();
  const accessors = [...sealer.accessors.values()].join('');
  const constants = [...sealer.constants].map(([name, value]) => `${name}=${value}`).join();
  const start = `const{${imports}}=engine.use("operations","operations"),${constants};`;
  // Once a class is shared, its prototype is no longer a safe home.
  const homes = '$_homes={__proto__:null};';
  return `${start}let ${homes}${accessors}${body};engine.share([${exports.join()}]);${homes}`;
}
