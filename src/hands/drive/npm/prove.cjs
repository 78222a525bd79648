// Lists a package's exports for a proof, or makes the calls that the hands have chosen for them.
'use strict';

const { readFileSync } = require('fs');
// Taken before any package can replace it.
const sourceOf = Function.prototype.call.bind(Function.prototype.toString);

/** @typedef {{entry: number, path: string[], method?: string}} Address */
/** @typedef {{address: Address, arguments: unknown[], goes_on: boolean}} Trial */
/** @typedef {(holder: any) => [string, any][]} Members */

const MAX_EXPORTS = 1000;
const MAX_CODE = 8192;
const MAX_FILES = 32;
const MAX_DEPTH = 3;
const MAX_METHODS = 12;
const CALLBACK = '<callback>';
const LIKELY = /\b(exec|spawn|eval|Function|runIn|sh\b|shell)|\]\s*=[^=]/;
const READ_KEY = /\b[A-Za-z_$][\w$]*\??\.([A-Za-z_]\w{1,31})\b(?!\s*\()|[{,]\s*([A-Za-z_]\w{1,31})(?=\s*[,}=])/g;

/**
 * The functions that a module offers, and the methods of its classes.
 * @param {unknown[]} modules @param {{name: string, entries: string[], files: string[]}} subject @param {Members} membersOf
 * @param {WeakSet<object>} seen Those that need no call.
 * @returns {{exports: object[], isWhole: boolean}}
 */
function listExports(modules, subject, membersOf, seen) {
  /** @type {object[]} */
  const found = [];
  let isWhole = true;
  /** @param {Function} callee @param {Address} address @param {string} name */
  const add = (callee, address, name) => {
    const code = codeOf(callee);
    if (code.includes('[native code]')) return;
    if (found.length >= MAX_EXPORTS) {
      isWhole = false;
      return;
    }
    const keys = [...code.matchAll(READ_KEY)].map((it) => it[1] ?? it[2]).filter((key) => !(key in Array.prototype));
    found.push({
      address,
      name,
      parameters: parametersOf(code),
      keys: [...new Set(keys)],
      is_likely: LIKELY.test(code),
      is_constructor: !address.method && isClass(callee),
      place: placeOf(code, subject.files) ?? `${subject.entries[address.entry]}:1`,
    });
  };
  // The shortest name of a function is found first.
  const open = modules.map((value, entry) => ({ value, entry, path: /** @type {string[]} */ ([]) }));
  for (const { value, entry, path } of open) {
    if (Object(value) !== value || Array.isArray(value) || seen.has(/** @type {object} */ (value))) continue;
    seen.add(/** @type {object} */ (value));
    const name = [subject.name || 'exports', ...path].join('.');
    if (typeof value === 'function') {
      add(value, { entry, path }, isClass(value) ? `new ${name}` : name);
      methodsOf(value.prototype).forEach(([method, it]) => add(it, { entry, path, method }, `new ${name}().${method}`));
    } else if (Object.getPrototypeOf(value) !== Object.prototype) {
      const inherited = methodsOf(Object.getPrototypeOf(value));
      inherited.forEach(([method, it]) => open.push({ value: it, entry, path: [...path, method] }));
    }
    const inner = path.length < MAX_DEPTH && open.length < MAX_EXPORTS * 10 ? membersOf(value) : [];
    for (const [key, it] of inner) if (!key.startsWith('_')) open.push({ value: it, entry, path: [...path, key] });
  }
  return { exports: found, isWhole };
}

/** @param {unknown} prototype @returns {[string, Function][]} */
function methodsOf(prototype) {
  const described = Object.entries(Object.getOwnPropertyDescriptors(prototype ?? {}));
  const own = described.filter(([name, { value }]) => typeof value === 'function' && !/^(_|constructor$)/.test(name));
  return own.map(([name, { value }]) => [name, value]);
}

/** @param {Function} callee */
function isClass(callee) {
  const code = sourceOf(callee);
  const hasMethods = Object.keys(callee.prototype ?? {}).length > 0 || /\.prototype\.\w+ = function/.test(code);
  return code.startsWith('class') || (Boolean(callee.prototype) && hasMethods);
}

/** Of a class, it is the constructor's. @param {Function} callee @returns {string} */
function codeOf(callee) {
  const whole = sourceOf(callee);
  const start = whole.startsWith('class') ? whole.indexOf('constructor(') : 0;
  return start < 0 ? '()' : whole.slice(start, start + MAX_CODE);
}

/** @param {string} code */
function parametersOf(code) {
  const written = /^(?:async\s+)?([\w$]+)\s*=>|\(([^)]*)\)/.exec(code.replace(/\/\*[^]*?\*\//g, ''));
  const list = (written?.[1] ?? written?.[2] ?? '').replace(/\{[^}]*\}/g, 'options');
  const names = list.split(',').map((it) => it.split('=')[0].trim()).filter(Boolean);
  // Nothing is known of what a wrapper passes on.
  const passesOn = names[0]?.startsWith('...') || (!names.length && /\barguments\b/.test(code));
  return passesOn ? ['value', 'callback'] : names;
}

/** The file and the line that a function's code stands at. @param {string} code @param {string[]} files */
function placeOf(code, files) {
  for (const file of files.slice(0, MAX_FILES)) {
    try {
      const text = texts.get(file) ?? readFileSync(file, 'utf8');
      texts.set(file, text);
      const at = text.indexOf(code);
      if (at >= 0) return `${file}:${text.slice(0, at).split('\n').length}`;
    } catch {}
  }
}

/** @type {Map<string, string>} */
const texts = new Map();

/** @param {unknown[]} modules @param {Trial} trial @param {string} word */
function makeCall(modules, { address, arguments: given, goes_on: goesOn }, word) {
  /** @type {any[]} */
  let [holder, callee] = [undefined, modules[address.entry]];
  for (const key of address.path) [holder, callee] = [callee, callee[key]];
  const list = given.map((it) => (it === CALLBACK ? () => {} : it));
  if (address.method) return instanceOf(callee, word)[address.method](...list);
  const made = isClass(callee) ? new callee(...list) : callee.apply(holder, list);
  for (const [name] of goesOn ? [...methodsOf(made), ...methodsOf(callee.prototype)].slice(0, MAX_METHODS) : []) {
    try {
      made[name](() => {});
    } catch {}
  }
}

/** @param {any} made @param {string} word */
function instanceOf(made, word) {
  for (const list of [[], [{}], [word]]) {
    try {
      return new made(...list);
    } catch {}
  }
}

module.exports = { listExports, makeCall };
