// Tells packages that they run on the system in settings.json. Node's own modules are told the truth, and keep working.
'use strict';

const os = require('os');
/** @type {{names: {platform: string, type: string}}} */
const { names } = JSON.parse(require('fs').readFileSync(`${__dirname}/settings.json`, 'utf8'));
const real = process.platform;

function isAskedByNode() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.prepareStackTrace = (_, frames) => frames;
  Error.stackTraceLimit = 3;
  const frames = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return String(frames[2]?.getFileName()).startsWith('node:');
}

// npm would look for programs and files in the other system's way.
if (!/[/]np[mx](-cli\.js)?$/.test(process.argv[1] ?? '')) {
  const get = () => (isAskedByNode() ? real : names.platform);
  Object.defineProperty(process, 'platform', { get, configurable: true, enumerable: true });
  Object.assign(os, { platform: () => names.platform, type: () => names.type });
  const { syncBuiltinESMExports } = require('module');
  syncBuiltinESMExports();
}
