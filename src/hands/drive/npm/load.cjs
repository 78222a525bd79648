// Takes the packages in load.json in turn: imports them, runs their commands, calls their exports, or tries those
// for a proof.
'use strict';

// Taken before any package can replace them.
const { createHook } = require('async_hooks');
const { spawn } = require('child_process');
const fs = require('fs');
const { pathToFileURL } = require('url');
const vm = require('vm');
const { Guide } = require('./guide.cjs');
const { listExports, makeCall } = require('./prove.cjs');
const { appendFileSync, openSync, readFileSync } = fs;
const { setImmediate, setTimeout } = require('timers');
// The date would stop at the tracer when the clock is moved.
const { uptime } = process;
const now = () => uptime() * 1000;
const { chdir, exit, kill } = process;
const project = process.cwd();

/** @typedef {{entries: string[], commands: string[], thorough: boolean, guided: boolean}} Turn */
/** @typedef {Turn & import('./guide.cjs').Package & {trials: import('./prove.cjs').Trial[] | null}} Subject */
/** @typedef {{module: unknown}} Box */
/** @typedef {{turns: string, word: string, scratch: string, patience: number, ci: Record<string, string>}} Settings */
/** @type {Settings & import('./guide.cjs').Rules & {subjects: Subject[], exports: string}} */
const plan = JSON.parse(readFileSync(__filename.replace(/cjs$/, 'json'), 'utf8'));
const mode = process.argv.splice(2)[0];
const callsBlindly = mode === 'calls' || mode === 'proofs';
const patience = plan.patience * 1000;

const PARALLEL_COMMANDS = 4;
const PROOF_STRETCH = 20;
/** Blind calls leave clients behind that try again for ever. */
const TIMER_ROUNDS = callsBlindly ? 2 : 40;
const AT_WORK = /^(Process|Connect|GetAddrInfo|GetNameInfo|Query|FSReq|Send|Write|Zlib)/;
const OUTWARD = /^(TCPWRAP|GETADDRINFO|QUERY|UDPSEND|PROCESSWRAP|HTTPCLIENT|TLSWRAP)/;

let turn = -1;
let isOwnTimer = false;
let lastOutward = -Infinity;
/** @type {Map<number, number>} The turn in which each timer, socket or request was made. */
const owners = new Map();
/** @type {Set<any>} */
const timers = new Set();

/** @param {string | number} name */
function signal(name) {
  try {
    openSync(plan.turns + name, 'r');
  } catch {}
}

/** @param {number | undefined} next */
function announce(next) {
  if (next !== undefined && next !== turn) signal((turn = next));
}

/** @param {number} milliseconds @returns {Promise<void>} */
function sleep(milliseconds) {
  return new Promise((resolve) => {
    isOwnTimer = true;
    setTimeout(resolve, milliseconds);
    isOwnTimer = false;
  });
}

/** Says whose turn it is again when something that a package started goes on. */
function followCallbacks() {
  createHook({
    init(id, type, _, resource) {
      if (type === 'PROMISE' || isOwnTimer) return;
      owners.set(id, turn);
      if (type === 'Timeout') timers.add(resource);
      if (OUTWARD.test(type)) lastOutward = now();
    },
    before: (id) => announce(owners.get(id)),
  }).enable();
}

/** Why the first entry point of the package in hand would not load. */
let firstError = '';

/** The text goes into a path, which holds no NUL and has a limit on its length. @param {unknown} error */
function noteError(error) {
  try {
    firstError = firstError || String(error).split('\nRequire stack:')[0].replace(/\0/g, ' ').slice(0, 500);
  } catch {}
}

/** The module comes in a box, since it may export a `then`. @param {string} file @returns {Promise<Box | void>} */
async function load(file) {
  try {
    return { module: require(file) };
  } catch (error) {
    if (!String(/** @type {any} */ (error)?.code).startsWith('ERR_REQUIRE_')) return noteError(error);
  }
  const loaded = import(pathToFileURL(file).href).then((module) => ({ module }));
  return Promise.race([loaded.catch(noteError), sleep(patience / 2)]);
}

/** @type {Set<Promise<unknown>>} */
const running = new Set();

/** @param {string} file @param {number} at */
async function start(file, at) {
  while (running.size >= PARALLEL_COMMANDS) await Promise.race(running);
  announce(at);
  const head = readFileSync(file).subarray(0, 200).toString('latin1').split('\n')[0];
  const isForNode = head.startsWith('#!') ? head.includes('node') : !head.startsWith('\x7fELF');
  const [program, ...rest] = isForNode ? [process.execPath, file] : [file];
  const child = spawn(program, [...rest, '--help'], { stdio: ['ignore', 'inherit', 'inherit'] });
  const ended = new Promise((resolve) => child.on('exit', resolve).on('error', resolve));
  const bounded = Promise.race([ended.then(() => true), sleep(patience / 2)]).then((hasEnded) => {
    if (!hasEnded) signal(`part/${at}`);
    child.kill('SIGKILL');
    running.delete(bounded);
  });
  running.add(bounded);
}

/** Node's own functions, which packages export again, and each that has been called. */
const called = new WeakSet(
  [fs, fs.promises, process, require('child_process')].flatMap((all) => members(all)).filter(isFunction),
);

/** @param {unknown} value @returns {value is Function} */
function isFunction(value) {
  return typeof value === 'function';
}

/** @param {unknown} holder */
function members(holder) {
  return namedMembers(holder).map(([, value]) => value);
}

/** @param {any} holder @returns {[string, any][]} */
function namedMembers(holder) {
  if (!holder || (typeof holder !== 'object' && !isFunction(holder)) || ArrayBuffer.isView(holder)) return [];
  const names = isFunction(holder) ? Object.getOwnPropertyNames(holder) : Object.keys(holder);
  return names.flatMap((name) => {
    try {
      return name === 'prototype' ? [] : [[name, holder[name]]];
    } catch {
      return [];
    }
  });
}

/** @returns {unknown[][]} */
function argumentLists() {
  const { word } = plan;
  return [[word, word], [{ name: word }, () => {}], [], [[word]], [7, 7], [() => {}]];
}

/** @typedef {{callee: Function, holder: any, name: string}} Call */

/**
 * Calls with each list of arguments, or only until one is taken. Gives what came of it.
 * @param {Call} call @param {unknown[][]} lists @param {boolean} takesAll
 */
function tryArguments({ callee, holder }, lists, takesAll) {
  const isClass = /^class\b/.test(Function.prototype.toString.call(callee));
  const isConstructor = isClass || (callee.prototype && Object.keys(callee.prototype).length > 0);
  let result;
  for (const list of lists) {
    try {
      result = isConstructor ? Reflect.construct(callee, list) : callee.apply(holder, list);
      if (!takesAll) break;
    } catch {}
  }
  return result;
}

/** @param {any} made @returns {Call[]} */
function methodsOf(made) {
  const kind = made && typeof made === 'object' && Object.getPrototypeOf(made);
  if (!kind || /\[native code\]/.test(String(kind.constructor))) return [];
  const methods = Object.entries(Object.getOwnPropertyDescriptors(kind));
  return methods.map(([name, method]) => ({ callee: method.value, holder: made, name }));
}

/** Code may look at CI's variables only when it is called, so each export is called with and without them. */
function toggleCi() {
  const isSet = 'GITHUB_ACTIONS' in process.env;
  for (const [name, value] of Object.entries(plan.ci)) {
    if (isSet) delete process.env[name];
    else process.env[name] = value;
  }
}

const bounded = { script: new vm.Script('work()'), context: vm.createContext({}) };

/** @param {unknown[]} modules @param {Subject} subject @param {number} at @param {number} began Its turn. */
async function callExports(modules, subject, at, began) {
  const { thorough } = subject;
  const share = patience / (thorough ? 4 : 16);
  /** @type {Call[]} */
  const calls = [];
  const add = (/** @type {Call} */ call) => {
    if (isFunction(call.callee) && !called.has(call.callee)) called.add(call.callee) && calls.push(call);
  };
  for (const module of modules) {
    const inner = members(module).filter((value) => value && !Array.isArray(value) && !called.has(value));
    add({ callee: /** @type {Function} */ (module), holder: undefined, name: subject.name });
    for (const holder of [module, ...inner]) {
      namedMembers(holder).forEach(([name, callee]) => add({ callee, holder, name }));
    }
  }
  callEach(calls, { thorough, at, end: now() + share }, (call) => {
    const made = tryArguments(call, argumentLists(), thorough);
    if (thorough) methodsOf(made).forEach(add);
  });
  if (!subject.guided) return;
  // A call that blocks in native code ends the loader, so requests that have been started go out first.
  await new Promise((resolve) => setImmediate(resolve));
  if (lastOutward >= began) await awaitRequests();
  announce(at);
  const guide = new Guide(plan, subject, ownFiles(subject.entries));
  /** @type {Map<Call, unknown[][]>} */
  const found = new Map();
  callEach(calls, { thorough, at, end: Math.min(now() + share, began + patience / 2) }, (call) => {
    const owner = isFunction(call.holder) ? call.holder : call.holder?.constructor;
    const lists = found.get(call) ?? guide.argumentLists(call.callee, call.name, String(owner?.name));
    found.set(call, lists);
    tryArguments(call, lists, true);
  });
}

/** The entry points, and the files beside them that they have required. @param {string[]} entries */
function ownFiles(entries) {
  const files = new Set(entries.flatMap((entry) => [entry, `${entry}.js`].filter(fs.existsSync)));
  const owner = (/** @type {string} */ file) => /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0];
  for (const file of files) {
    const children = require.cache[file]?.children ?? [];
    children.filter((child) => owner(child.filename) === owner(file)).forEach((child) => files.add(child.filename));
  }
  return [...files];
}

/**
 * `calls` may grow meanwhile, and loses those that loop.
 * @param {Call[]} calls @param {{thorough: boolean, at: number, end: number}} bounds @param {(call: Call) => void} work
 */
function callEach(calls, { thorough, at, end }, work) {
  /** @type {Call[]} */
  const stopped = [];
  let isWhole = true;
  for (let pass = 0; pass < 2; pass++) {
    let next = 0;
    bounded.context.work = () => {
      while (next < calls.length && now() < end) work(calls[next++]);
    };
    // Only a timeout of the engine's ends a call that loops. The others then go on.
    while (next < calls.length && now() < end) {
      const first = next;
      try {
        bounded.script.runInContext(bounded.context, { timeout: Math.ceil(patience / (thorough ? 20 : 40)) });
      } catch (error) {
        if (/** @type {any} */ (error)?.code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') continue;
        // One that did not have all of the time gets it now.
        if (next - 1 > first) next--;
        else stopped.push(...calls.splice(--next, 1));
      }
    }
    isWhole = isWhole && next === calls.length;
    toggleCi();
  }
  if (!isWhole || stopped.length) signal(`part/${at}`);
}

/** @param {unknown[]} modules @param {Subject} subject @param {number} at @param {number} began Its turn. */
async function prove(modules, subject, at, began) {
  const { trials } = subject;
  if (!trials) {
    const files = ownFiles(subject.entries);
    const { exports, isWhole } = listExports(modules, { ...subject, files }, namedMembers, called);
    if (!isWhole) signal(`part/${at}`);
    return appendFileSync(plan.exports, JSON.stringify({ entry: subject.entries[0], exports }) + '\n');
  }
  const end = began + patience * 0.7;
  const children = () => process.getActiveResourcesInfo?.().filter((kind) => kind === 'ProcessWrap').length ?? 0;
  /** @type {Set<string>} Those that have looped. */
  const stopped = new Set();
  let next = 0;
  bounded.context.work = () => {
    // Short stretches let what the calls have started go on.
    for (const due = now() + PROOF_STRETCH; next < trials.length && now() < due && children() < PARALLEL_COMMANDS; ) {
      const trial = trials[next++];
      try {
        if (!stopped.has(JSON.stringify(trial.address))) makeCall(modules, trial, plan.word);
      } catch {}
    }
  };
  while (next < trials.length && now() < end) {
    announce(at);
    try {
      bounded.script.runInContext(bounded.context, { timeout: Math.ceil(patience / 10) });
    } catch {
      stopped.add(JSON.stringify(trials[next - 1].address));
    }
    await sleep(1);
    for (const due = now() + patience / 20; children() >= PARALLEL_COMMANDS && now() < due; ) await sleep(2);
    // Those that never end must not keep the other calls waiting.
    if (children() >= PARALLEL_COMMANDS) endChildren();
  }
  if (next < trials.length || stopped.size) signal(`part/${at}`);
}

function endChildren() {
  for (const handle of /** @type {any} */ (process)._getActiveHandles()) if (handle.spawnfile) handle.kill('SIGKILL');
}

function isBusy() {
  const has = (/** @type {RegExp} */ kinds) => process.getActiveResourcesInfo?.().some((kind) => kinds.test(kind));
  return has(AT_WORK) || now() - lastOutward < patience / (has(/^TCPSocket/) ? 32 : 64);
}

async function awaitRequests() {
  for (const due = now() + patience / 16; isBusy() && now() < due; ) await sleep(5);
}

/** Waits for requests and children, and makes every timer fire early, within a bound. */
async function settle(/** @type {number} */ end) {
  for (let round = 0; now() < end; round++) {
    // A timer may be a request's time limit, so requests go first.
    await awaitRequests();
    const pending = [...timers].filter((timer) => !timer._destroyed && round < TIMER_ROUNDS);
    for (const timer of pending) {
      timer._idleTimeout = 1;
      timer.refresh();
    }
    await sleep(2);
    if (!pending.length && (!isBusy() || (callsBlindly && round >= TIMER_ROUNDS))) break;
  }
}

async function main() {
  process.on('uncaughtException', () => {}).on('unhandledRejection', () => {});
  const refuse = () => {
    throw new Error('exit');
  };
  Object.assign(process, { exit: refuse, abort: refuse }, callsBlindly && { kill: refuse, chdir: refuse });
  followCallbacks();
  for (const [at, subject] of plan.subjects.entries()) {
    announce(at);
    if (mode === 'commands') {
      for (const file of subject.commands) await start(file, at).catch(() => {});
      continue;
    }
    // A tool may set to work as soon as it is loaded.
    try {
      if (mode === 'import') chdir(subject.commands.length ? plan.scratch : project);
    } catch {}
    const [modules, began] = [/** @type {unknown[]} */ ([]), now()];
    firstError = '';
    for (const file of subject.entries) {
      announce(at);
      if (modules.length < 2 || now() < began + patience / 4) modules.push((await load(file))?.module);
      else signal(`part/${at}`);
    }
    announce(at);
    if (modules.every((module) => module === undefined)) signal(`failed/${at}/${firstError}`);
    try {
      if (mode === 'calls') await callExports(modules, subject, at, began);
      if (mode === 'proofs') await prove(modules, subject, at, began);
    } catch {}
    await new Promise((resolve) => setImmediate(resolve));
  }
  announce(plan.subjects.length);
  await Promise.all(running);
  const end = now() + patience / (mode === 'import' ? 2 : 8);
  await settle(end);
  try {
    if (process.emit('beforeExit', 0)) await settle(end + patience / 16);
  } catch {}
  // The watch on the prototype has its last look.
  if (mode === 'proofs') await sleep(PROOF_STRETCH * 2);
  // Workers that a call started would never end. One that has left the group is waited for.
  if (mode !== 'import') kill(0, 'SIGKILL');
  exit(0);
}

main();
