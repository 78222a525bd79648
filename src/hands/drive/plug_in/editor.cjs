// Plays an editor's extension host. The first line of input is the plan, and each further line names a step to take.
'use strict';

const Module = require('module');
const fs = require('fs');
const { pathToFileURL } = require('url');
const { createEditor } = require('./vscode.cjs');

const ACTIVATION = '(activation)';
const EVENTS = '(events and providers)';
const DEACTIVATION = '(deactivation)';
const { setTimeout: later } = globalThis;
/** @param {number} time */
const pause = (time) => new Promise((resolve) => later(resolve, time));
/** @param {unknown} error */
const describe = (error) => String(error instanceof Error ? error.message : error).split('\n')[0].slice(0, 300);

/**
 * Waits for some work, but not for ever.
 * @param {() => unknown} work
 * @param {number} time
 * @returns {Promise<string | undefined>} its error
 */
async function attempt(work, time) {
  try {
    await Promise.race([work(), pause(time)]);
  } catch (error) {
    return describe(error);
  }
}

/**
 * Has `require` and `import` give the stand-in.
 * @param {Record<string, unknown>} vscode
 */
function provide(vscode) {
  const loader = /** @type {any} */ (Module);
  const load = loader._load;
  /** @param {string} name @param {unknown[]} rest */
  loader._load = (name, ...rest) => (name === 'vscode' ? vscode : load.call(Module, name, ...rest));
  Object.assign(globalThis, { __vscode: vscode });
  const source = `export default __vscode; export const { ${Object.keys(vscode)} } = __vscode;`;
  const url = JSON.stringify(`data:text/javascript,${encodeURIComponent(source)}`);
  return `export const resolve = (name, context, next) => name === 'vscode' ? { url: ${url}, shortCircuit: true } : next(name, context);`;
}

/** @param {string} main @param {boolean} isModule @param {string} hook */
async function load(main, isModule, hook) {
  if (!isModule && !main.endsWith('.mjs')) return require(main);
  Module.register(`data:text/javascript,${encodeURIComponent(hook)}`);
  return import(pathToFileURL(require.resolve(main)).href);
}

async function serve() {
  const lines = require('readline').createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  const plan = JSON.parse((await lines.next()).value);
  const editor = createEditor(plan);
  const hook = provide(editor.vscode);
  const announced = new Set();
  /** @type {any} */
  let extension;

  for await (const line of lines) {
    const step = JSON.parse(line);
    let error;
    if (step === ACTIVATION) {
      error = await attempt(async () => (extension = await load(plan.main, editor.manifest.type === 'module', hook)), 20000);
      error ??= await attempt(() => extension?.activate?.(editor.context), 1000);
      await pause(500);
    } else if (step === EVENTS) {
      await Promise.all(editor.callbacks.slice(0, 500).map((callback) => attempt(callback, 300)));
      await pause(500);
    } else if (step === DEACTIVATION) {
      await attempt(() => extension?.deactivate?.(), 300);
      await pause(300);
    } else {
      editor.markAsked();
      await attempt(() => editor.commands.get(step)?.(editor.selected), 300);
      await pause(20);
    }
    // Events come first, since they need no deed of the user's.
    const all = [EVENTS, ...editor.commands.keys(), DEACTIVATION];
    const further = extension ? all.filter((name) => !announced.has(name)) : [];
    further.forEach((name) => announced.add(name));
    fs.writeSync(1, `\n${JSON.stringify({ step, error, further })}\n`);
  }
}

// The editor goes on after an extension's error, and does not let one end it.
process.on('uncaughtException', () => {});
process.on('unhandledRejection', () => {});
Object.assign(process, { exit: () => {} });
console.log = console.info = console.debug = console.error;
serve();
