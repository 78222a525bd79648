// Shortens long timers, so that code which waits before it acts does so while it is watched.
'use strict';

const timers = require('timers');
const promises = require('timers/promises');

const LONGEST = 400;
/** @param {number | undefined} delay */
const shortened = (delay) => Math.min(Number(delay) || 0, LONGEST);

for (const name of /** @type {const} */ (['setTimeout', 'setInterval'])) {
  /** @type {Function} */
  const original = timers[name];
  /** @param {Function} callback @param {number} [delay] @param {unknown[]} rest */
  const hurried = (callback, delay, ...rest) => original(callback, shortened(delay), ...rest);
  Object.defineProperties(hurried, Object.getOwnPropertyDescriptors(original));
  for (const holder of [timers, globalThis]) Object.assign(holder, { [name]: hurried });
}

const sleep = promises.setTimeout;
promises.setTimeout = (delay, value, options) => sleep(shortened(delay), value, options);
require('module').syncBuiltinESMExports();
