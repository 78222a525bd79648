// Finds arguments for a function: what its own code compares them with, and what its package's examples pass.
'use strict';

const { appendFileSync, readFileSync, statSync } = require('fs');
// Taken before any package can replace it.
const sourceOf = Function.prototype.call.bind(Function.prototype.toString);

/** @typedef {{dotted: string, withheld: string, longest: number, largest: number, handed: string}} ArgumentRules */
/** @typedef {{secret: string, takes: string, sends: string}} WalletRules */
/** @typedef {{word: string, arguments: ArgumentRules, wallets: WalletRules}} Rules */
/** @typedef {{name: string, examples: Record<string, unknown[][]>}} Package */
/** @typedef {string | number} Constant */

const MAX_CODE = 8192;
const MAX_FILE_BYTES = 65536;
const MAX_FILES = 32;
/** Only the start of a helper is read, since its end is not known without a parser. */
const HELPER_LENGTH = 400;
const MAX_HELPERS = 8;
const MAX_CONSTANTS = 16;
const MAX_KEYS = 32;
const MAX_PADDED = 512;
const MAX_LISTS = 96;

const NAME = String.raw`[A-Za-z_$][\w$]{0,63}`;
const LITERAL = String.raw`'[^'\n]{1,128}'|"[^"\n]{1,128}"|\x60[^\x60\n]{1,128}\x60|\b\d[\d_]{0,11}\b`;
const TEST = String.raw`[=!]==?|[<>]=?|\.(?:includes|startsWith|endsWith|indexOf|has|get|hasOwnProperty)\(`;
const PATH = String.raw`\b${NAME}(?:\??\.${NAME}|\[['"]${NAME}['"]\]){0,4}`;
const COMPARED = new RegExp(
  String.raw`(?:${TEST}|\bcase|\[)\s*(${LITERAL})|(${LITERAL})\s*(?:[=!]==?|[<>]|in\b)|\[([^[\]]{1,256})\]\)?\.(?:includes|indexOf|has)`,
  'g',
);
const CONDITION = new RegExp(String.raw`(${PATH})\s*(${TEST})\s*(${LITERAL})`, 'g');
const PROPERTY = new RegExp(String.raw`\.(${NAME})\b(?!\()|[{,]\s*(${NAME})(?=\s*[,}=])`, 'g');
const DEFINITION = new RegExp(String.raw`\b(?:function|const|let|var)\s+(${NAME})\s*=?\s*`, 'g');
const CONSTANT_VALUE = new RegExp(String.raw`^(?:${LITERAL}|(?:new Set\()?\[[^[\]]{1,256}\]\)?)`);
const NAMES = new RegExp(NAME, 'g');
const LITERALS = new RegExp(LITERAL, 'g');

class Guide {
  /** @param {Rules} rules @param {Package} subject @param {string[]} files Those that the package has loaded. */
  constructor(rules, subject, files) {
    this.rules = rules;
    this.subject = subject;
    this.dotted = new RegExp(rules.arguments.dotted, 'g');
    this.withheld = new RegExp(rules.arguments.withheld);
    /** @type {Map<string, string>} The start of each function and constant, which a closure's text does not show. */
    this.definitions = new Map();
    for (const file of files.slice(0, MAX_FILES)) {
      try {
        if (statSync(file).size <= MAX_FILE_BYTES) this.readDefinitions(readFileSync(file, 'latin1'));
      } catch {}
    }
  }

  /** @param {string} text */
  readDefinitions(text) {
    for (const found of text.matchAll(DEFINITION)) {
      const start = found.index + found[0].length;
      const definition = text.slice(start, start + HELPER_LENGTH).split(/\n[^\s)\]]/)[0];
      if (!this.definitions.has(found[1])) this.definitions.set(found[1], definition);
    }
  }

  /** @param {Function} callee @param {string} name @param {string} owner Its class. @returns {unknown[][]} */
  argumentLists(callee, name, owner) {
    const whole = sourceOf(callee);
    const start = whole.startsWith('class') ? whole.indexOf('constructor(') : 0;
    const own = start < 0 ? '' : whole.slice(start, start + MAX_CODE);
    const code = this.withHelpers(own);
    const constants = this.comparedIn(code);
    const examples = [...new Set([name, callee.name])].flatMap((known) => this.examplesOf(known));
    const handed = [...constants, ...leaves(examples)];
    if (handed.length) appendFileSync(this.rules.arguments.handed, handed.join('\n') + '\n');
    const lists = [...this.withWalletKey(own, `${owner} ${name}`), ...examples, ...this.fromConstants(code, constants)];
    return lists.slice(0, MAX_LISTS);
  }

  /** Copies, since a function may change them. @param {string} name @returns {unknown[][]} */
  examplesOf(name) {
    const { examples } = this.subject;
    return Object.keys(examples).includes(name) ? JSON.parse(JSON.stringify(examples[name])) : [];
  }

  /** The code, followed by the helpers that it names, with named constants written out. @param {string} code */
  withHelpers(code) {
    const names = new Set(code.match(NAMES));
    let [all, count] = [code, 0];
    for (const name of names) {
      const definition = this.definitions.get(name);
      if (!definition || !/^(\(|async|function|\w+\s*=>)/.test(definition) || count++ >= MAX_HELPERS) continue;
      all += '\n' + definition;
      definition.match(NAMES)?.forEach((inner) => names.add(inner));
    }
    const written = (/** @type {string} */ name) => CONSTANT_VALUE.exec(this.definitions.get(name) ?? '')?.[0] ?? name;
    return all.replace(new RegExp(String.raw`${LITERAL}|\.?${NAME}`, 'g'), written);
  }

  /** A literal as it may be passed, if it may. @param {string} literal @returns {Constant[]} */
  passable(literal) {
    const { word, arguments: limits } = this.rules;
    if (/^\d/.test(literal)) return [Number(literal.replace(/_/g, ''))].filter((it) => it <= limits.largest);
    const text = literal.slice(1, -1);
    // These are mostly the answers of `typeof`.
    if (/^(undefined|string|number|object|function|boolean|symbol|bigint)$/.test(text)) return [];
    if (text.length > limits.longest || this.withheld.test(text)) return [];
    return [text.replace(this.dotted, (_, ending) => (ending ? `${word}.${ending}` : word))];
  }

  /** @param {string} code */
  comparedIn(code) {
    const literals = [...code.matchAll(COMPARED)].flatMap((it) => it[1] ?? it[2] ?? it[3].match(LITERALS) ?? []);
    return [...new Set(literals.flatMap((literal) => this.passable(literal)))].filter(Boolean).slice(0, MAX_CONSTANTS);
  }

  /** An object that meets each condition of the form `order.kind === 'card'`. @param {string} code @param {object} base */
  meetingConditions(code, base) {
    /** @type {any} */
    const made = { ...base };
    for (const [, path, test, literal] of [...code.matchAll(CONDITION)].slice(0, MAX_KEYS).reverse()) {
      const names = [...(path.match(NAMES) ?? [])];
      const [value] = this.passable(literal);
      // The first name is the parameter's own, unless it was taken out of an object.
      const keys = names.length > 1 ? names.slice(1) : names;
      if (value === undefined || !keys.every(isPlainKey)) continue;
      let holder = made;
      for (const key of keys.slice(0, -1)) holder = holder[key] = typeof holder[key] === 'object' ? holder[key] : {};
      const step = test === '>' ? 1 : test === '<' ? -1 : 0;
      holder[keys[keys.length - 1]] = typeof value === 'number' ? value + step : value;
    }
    return made;
  }

  /** @param {string} code @param {Constant[]} constants @returns {unknown[][]} */
  fromConstants(code, constants) {
    const { word } = this.rules;
    const texts = constants.filter((it) => typeof it === 'string');
    const numbers = constants.filter((it) => typeof it === 'number');
    const properties = [...code.matchAll(PROPERTY)].map((it) => it[1] ?? it[2]);
    const keys = [...new Set([...texts, ...properties])].filter(isPlainKey).slice(0, MAX_KEYS);
    const filled = (/** @type {unknown} */ value) => Object.fromEntries(keys.map((key) => [key, value]));
    /** @type {unknown[][]} */
    const lists = [];
    if (keys.length) {
      const fitting = () => this.meetingConditions(code, filled(word));
      lists.push([fitting(), fitting(), () => {}], [word, fitting(), () => {}]);
    }
    for (const constant of constants) lists.push([constant, constant, constant], [filled(constant), filled(constant)]);
    for (const number of numbers) {
      lists.push([number + 1, number + 1], [word, number + 1, number + 1]);
      if (number > MAX_PADDED) continue;
      for (const start of ['', ...texts.filter((text) => !text.includes('.')).slice(0, 1)]) {
        lists.push([start.padEnd(number, word)], [start.padEnd(number + 1, word)]);
      }
    }
    // Several conditions may have to hold at once, each on another parameter.
    for (const [at, constant] of constants.entries()) {
      const following = constants.slice(at, at + 4);
      const raised = following.map((it) => (typeof it === 'number' ? it + 1 : it));
      lists.push(following, [word, ...following], [[constant]]);
      if (numbers.length) lists.push(raised);
    }
    return lists;
  }

  /** @param {string} code @param {string} name @returns {unknown[][]} */
  withWalletKey(code, name) {
    const { secret, takes, sends } = this.rules.wallets;
    const has = (/** @type {string} */ pattern, /** @type {string} */ text) => new RegExp(pattern).test(text.toLowerCase());
    const fullName = `${this.subject.name} ${name}`;
    const written = /^(?:async\s+)?([\w$]+)\s*=>|\(([^)]*)\)/.exec(code);
    const parameters = (written?.[1] ?? written?.[2] ?? '').split(',').map((it) => it.split('=')[0].trim());
    const takesKey = parameters.map((it) => has(takes, `${fullName} ${it}`));
    if (!secret || !takesKey.includes(true) || /[{[]/.test(written?.[2] ?? '') || has(sends, fullName)) return [];
    return [secret, Buffer.from(secret)].map((form) => takesKey.map((isKey) => (isKey ? form : this.rules.word)));
  }
}

/** @param {string} key */
function isPlainKey(key) {
  return !(key in Object.prototype) && !['length', 'then', 'prototype'].includes(key);
}

/** @param {unknown} value @returns {unknown[]} */
function leaves(value) {
  return value && typeof value === 'object' ? Object.values(value).flatMap(leaves) : [value];
}

module.exports = { Guide };
