// Loaded into every Node process of a proof. It holds the marker function, watches the prototype of all objects, and
// tells which lines hand a marker to a program, a file or a host. It tells by opening a path that the tracer knows.
'use strict';

const fs = require('fs');
const { openSync } = fs;
/** @type {{word: string, paths: string, located: string[]}} */
const settings = JSON.parse(fs.readFileSync(__dirname + '/settings.json', 'utf8'));
const MARKER = new RegExp(settings.word + String.raw`\d+[xy]`);
const MAX_FRAMES = 40;
/** A path has a limit on its length. */
const MAX_STACK = 3500;
const WATCH_MILLISECONDS = 20;

/** @param {string} told */
function tell(told) {
  try {
    openSync(settings.paths + told, 'r');
  } catch {}
}

/** @param {string} channel @param {string} marker */
function tellStack(channel, marker) {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = MAX_FRAMES;
  const lines = String(new Error().stack).split('\n');
  Error.stackTraceLimit = stackTraceLimit;
  const frames = lines.flatMap((line) => /(?:[( ]|file:\/\/)(\/[^()]*?:\d+):\d+/.exec(line)?.[1] ?? []);
  tell(`at/${channel}/${marker}/${frames.join('|').slice(0, MAX_STACK)}`);
}

/** @param {any} value @returns {string} */
function textOf(value) {
  if (Array.isArray(value)) return value.filter((item) => typeof item === 'string').join(' ');
  return typeof value === 'string' ? value : String(value?.href ?? value?.hostname ?? value?.host ?? '');
}

/** @param {string} channel @param {any} holder @param {string[]} names */
function watchCalls(channel, holder, names) {
  for (const name of names.filter((it) => typeof holder[it] === 'function')) {
    holder[name] = new Proxy(holder[name], {
      apply(target, self, given) {
        try {
          const marker = MARKER.exec(given.slice(0, 2).map(textOf).join(' '));
          if (marker) tellStack(channel, marker[0]);
        } catch {}
        return Reflect.apply(target, self, given);
      },
    });
  }
}

/** Tells of each marker on the prototype, and takes it off again. */
function checkPrototype() {
  for (const name of Object.getOwnPropertyNames(Object.prototype)) {
    if (MARKER.exec(name)?.[0] !== name || settings.located.includes(name)) continue;
    tell(`property/${name}`);
    Reflect.deleteProperty(Object.prototype, name);
  }
}

// A setter changes what code finds on an object, so it serves only to locate what has been proved without one.
for (const name of settings.located) {
  Object.defineProperty(Object.prototype, name, {
    configurable: true,
    set(value) {
      if (this === Object.prototype) tellStack('property', name);
      else Reflect.defineProperty(this, name, { value, configurable: true, enumerable: true, writable: true });
    },
  });
}
Object.defineProperty(globalThis, settings.word, {
  value(/** @type {number} */ number) {
    const marker = `${settings.word}${number}x`;
    tellStack('expression', marker);
    tell(`expression/${marker}`);
    return '';
  },
});
watchCalls('program', require('child_process'), ['exec', 'execSync', 'execFile', 'execFileSync', 'spawn', 'spawnSync']);
watchCalls('file', fs, ['readFile', 'readFileSync', 'createReadStream', 'open', 'openSync', 'stat']);
watchCalls('file', fs.promises, ['readFile', 'open']);
watchCalls('host', require('http'), ['request', 'get']);
watchCalls('host', require('https'), ['request', 'get']);
watchCalls('host', globalThis, ['fetch']);
setInterval(checkPrototype, WATCH_MILLISECONDS).unref();
process.on('exit', checkPrototype);
