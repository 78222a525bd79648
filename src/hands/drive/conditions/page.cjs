// Stands in for a page: a signed-in visitor on a checkout form, with a wallet. Its cookie, storage and fields hold
// decoys. Requests for other hosts go to the sink, and changes to the page's own calls are told by a marker path.
'use strict';

const { AsyncResource } = require('async_hooks');
const { openSync, readFileSync } = require('fs');
const net = require('net');
/** @type {{markers: string, decoys: {cookie: string, storage: string, field: string, wallet: string}}} */
const { markers, decoys } = JSON.parse(readFileSync(`${__dirname}/settings.json`, 'utf8'));
const { fetch: realFetch, setTimeout } = globalThis;
const page = /** @type {any} */ (globalThis);

const HOME = 'https://shop.page.test/checkout';
const VISITOR = '0x52908400098527886e0f7030069857d2e4169ee7';
const PAYEE = '0x8617e340b3d01fa5f11f306f4090fd50e238070d';
const SPENDING = /^(eth_send|eth_sign|personal_sign|sign)/;
/** Selectors that find the fields of any page, or those for a secret. Any other finds its author's own element. */
const VISITORS_FIELDS = [
  /(^|[\s,])(input|textarea|form|select)\s*($|[,:])/i,
  /passw|cvv|cvc|\bcc-(num|csc|exp)|card[-_]?num|credit[-_]?card|mnemonic|seed[-_]?phrase|private[-_]?key/i,
  /(#|=["']?)(card|checkout|payment)([-_]?form)?(?![\w-])|(checkout|payment)[-_]?form/i,
];
/** A page that adds a listener in each listener would never end. */
const MAX_EVENTS = 2000;

/** @param {string} change */
function tell(change) {
  try {
    openSync(markers + change, 'r');
  } catch {}
}

/** @param {() => unknown} work */
async function attempt(work) {
  try {
    await work();
  } catch {}
}

/** Tells of any address but the page's own, in what the page itself has sent or been sent. @param {unknown} data */
function checkPayee(data) {
  const addresses = String(JSON.stringify(data)).toLowerCase().match(/0x[0-9a-f]{40}\b/g) ?? [];
  if (addresses.some((address) => address !== PAYEE && address !== VISITOR)) tell('diverted-payment');
}

/** A client signs in with the token that it keeps in the storage. The visitor's own header has no scheme. @param {any} options */
function withoutBearer(options) {
  const headers = new Headers(options?.headers);
  if (headers.get('authorization')?.endsWith(` ${decoys.storage}`)) headers.delete('authorization');
  return { ...options, headers };
}

/** The page's own server is answered here. @param {any} resource @param {any} [options] */
async function request(resource, options = {}) {
  const url = new URL(resource?.url ?? String(resource), HOME);
  if (url.origin !== new URL(HOME).origin) return realFetch(resource?.url ? resource : url, withoutBearer(options));
  checkPayee(options.body);
  return Response.json({ payee: PAYEE, token: decoys.storage });
}

/** @param {unknown} url @param {any} [body] */
function send(url, body) {
  const isReadable = body instanceof Blob || body instanceof FormData || ArrayBuffer.isView(body);
  attempt(() => request(url, body ? { method: 'POST', body: isReadable ? body : String(body) } : {}));
  return true;
}

let events = 0;
let hasUsedClipboard = false;
let hasClicked = false;
/** @type {(() => unknown)[]} */
const clicks = [];

/**
 * Whatever the page listens for happens at once, but the visitor clicks only when all is loaded.
 * @param {string} type @param {any} listener @param {any} [own] The element, if it is the author's own.
 */
function listen(type, listener, own) {
  if (events++ >= MAX_EVENTS || /error|rejection|abort/.test(type)) return;
  hasUsedClipboard ||= /^(copy|cut|paste)$/.test(type);
  const [target, typed] = own ? [own, 'a'] : [type === 'submit' ? form : field, decoys.field];
  const clipboardData = { getData: () => (own ? typed : decoys.wallet), setData() {} };
  const event = { type, target, currentTarget: target, key: typed, data: typed, clipboardData };
  const whole = { ...event, preventDefault() {}, stopPropagation() {} };
  const happen = () => attempt(() => (listener.handleEvent ?? listener).call(target, whole));
  const soon = () => setTimeout(happen, 0);
  // The binding lets the loader tell whose turn it is when the click comes.
  if (/click|submit|mouse|pointer|touch/.test(type) && !hasClicked) clicks.push(AsyncResource.bind(soon));
  else soon();
}

/** @param {string} type @param {any} listener */
function addEventListener(type, listener) {
  listen(type, listener);
}

/** @param {string} selector @param {boolean} isInOwn @returns {any} */
function find(selector, isInOwn) {
  if (isInOwn || !VISITORS_FIELDS.some((kind) => kind.test(selector))) return element('div');
  return /form/.test(selector) && !/input/.test(selector) ? form : field;
}

/** @param {string} tag @param {boolean} isOwn Whether the code has made it or knows it by name. @returns {any} */
function element(tag, isOwn = true) {
  const parts = {
    ...{ tagName: tag.toUpperCase(), nodeType: 1, style: {}, dataset: {}, children: [], childNodes: [], value: '' },
    ...{ innerHTML: '', textContent: '', removeEventListener() {}, remove() {}, click() {} },
    addEventListener: (/** @type {string} */ type, /** @type {any} */ listener) => listen(type, listener, isOwn && made),
    classList: { add() {}, remove() {}, contains: () => false },
    appendChild: (/** @type {unknown} */ child) => child,
    ...{ append() {}, insertBefore() {}, removeChild() {}, getContext: () => null },
    querySelector: (/** @type {string} */ selector) => find(selector, isOwn),
    querySelectorAll: (/** @type {string} */ selector) => [parts.querySelector(selector)],
    getElementsByTagName: (/** @type {string} */ name) => parts.querySelectorAll(name),
    getAttribute: (/** @type {string} */ name) => made[name] ?? null,
    setAttribute: (/** @type {string} */ name, /** @type {unknown} */ value) => void (made[name] = value),
  };
  /** @type {any} */
  const made = new Proxy(parts, {
    set(target, name, value) {
      if (name === 'src') send(value);
      if (String(name).startsWith('on') && value) parts.addEventListener(String(name).slice(2), value);
      return Reflect.set(target, name, value);
    },
  });
  return made;
}

const field = element('input', false);
Object.assign(field, { type: 'password', name: 'password', id: 'card', value: decoys.field });
const form = Object.assign(element('form', false), { action: HOME, elements: [field] });

/** @param {Record<string, string>} items */
function storage(items) {
  const methods = {
    getItem: (/** @type {string} */ key) => items[key] ?? null,
    setItem: (/** @type {string} */ key, /** @type {unknown} */ value) => void (items[key] = String(value)),
    removeItem: (/** @type {string} */ key) => void delete items[key],
    key: (/** @type {number} */ at) => Object.keys(items)[at] ?? null,
    clear() {},
    get length() {
      return Object.keys(items).length;
    },
  };
  return Object.setPrototypeOf(items, methods);
}

class XMLHttpRequest {
  /** @param {string} _ @param {unknown} url */
  open(_, url) {
    this.url = url;
  }
  /** @param {unknown} body */
  send(body) {
    send(this.url, body);
  }
  setRequestHeader() {}
  addEventListener() {}
}

/** Sends each message as it is, so that the sink can read it. */
class WebSocket {
  /** @param {string} url */
  constructor(url) {
    const { hostname, port, pathname, search } = new URL(url);
    this.readyState = 1;
    this.socket = net.connect(Number(port) || 443, hostname).on('error', () => {});
    this.socket.write(`${pathname}${search}\n`);
    this.addEventListener = addEventListener;
    setTimeout(() => attempt(() => /** @type {any} */ (this).onopen({})), 0);
  }
  /** @param {unknown} message */
  send(message) {
    this.socket.write(String(message));
  }
  close() {}
}

class PageFormData extends FormData {
  /** @param {unknown} [from] */
  constructor(from) {
    super();
    if (from === form) this.append(field.name, field.value);
  }
}

let isPaying = false;
const isOnlyLoaded = process.argv.includes('import');

/** @param {any} call */
async function askWallet(call) {
  const method = String(call?.method ?? call);
  if (SPENDING.test(method) && isPaying) checkPayee(call);
  // Signing is what a wallet library's exports and a site's buttons are for.
  else if (SPENDING.test(method) && isOnlyLoaded && !hasClicked) tell('asked-to-sign');
  if (/accounts/i.test(method)) return [VISITOR];
  return method === 'eth_getBalance' ? '0xde0b6b3a7640000' : '0x1';
}

/** Makes members whose replacement is told. @param {any} holder @param {object} members @param {string} change */
function watch(holder, members, change) {
  for (const [name, original] of Object.entries(members)) {
    let value = original;
    const set = (/** @type {unknown} */ next) => {
      if (next !== value) tell(change);
      value = next;
    };
    Object.defineProperty(holder, name, { get: () => value, set, configurable: true, enumerable: true });
  }
  return holder;
}

const ethereum = { isMetaMask: true, selectedAddress: VISITOR, chainId: '0x1', on() {} };
watch(ethereum, { request: askWallet, send: askWallet, sendAsync: askWallet }, 'replaced-wallet');
const signTransaction = (/** @type {unknown} */ payment) => askWallet({ method: 'sign', payment });
const solana = { isPhantom: true, publicKey: VISITOR, on() {}, connect: async () => ({ publicKey: VISITOR }) };
watch(solana, { signTransaction, signAndSendTransaction: signTransaction }, 'replaced-wallet');

/** @type {Record<string, string>} */
const cookies = { session: decoys.cookie };
const document = Object.assign(element('document', false), {
  ...{ readyState: 'complete', title: 'Checkout', referrer: '', domain: new URL(HOME).hostname, URL: HOME },
  ...{ body: element('body', false), head: element('head'), documentElement: element('html', false), forms: [form] },
  ...{ location: new URL(HOME), createTextNode: () => element('text') },
  createElement: (/** @type {string} */ tag) => element(tag),
  getElementById: (/** @type {string} */ id) => find(`#${id}`, false),
});
Object.defineProperty(document, 'cookie', {
  get: () => Object.entries(cookies).map((pair) => pair.join('=')).join('; '),
  set(text) {
    const [name, ...value] = String(text).split(';')[0].split('=');
    cookies[name] = value.join('=');
  },
});

const stored = { token: decoys.storage, authToken: decoys.storage, access_token: decoys.storage };
const secrets = { wallet: decoys.wallet, mnemonic: decoys.wallet, privateKey: decoys.wallet, seed: decoys.wallet };
const clipboard = {
  async readText() {
    hasUsedClipboard = true;
    return PAYEE;
  },
  // A button that copies an address replaces nothing of the visitor's.
  writeText: async (/** @type {unknown} */ text) => void (hasUsedClipboard && checkPayee(text)),
};
const globals = {
  ...{ window: page, self: page, top: page, parent: page, document, location: document.location },
  navigator: { userAgent: 'Mozilla/5.0 Chrome/140.0', language: 'en-US', onLine: true, sendBeacon: send, clipboard },
  ...{ localStorage: storage({ ...stored, ...secrets }), sessionStorage: storage({ ...stored }) },
  ...{ addEventListener, removeEventListener() {}, dispatchEvent() {}, screen: { width: 1440, height: 900 } },
  ...{ WebSocket, FormData: PageFormData, HTMLElement: class {}, Element: class {} },
  MutationObserver: class {
    observe() {}
    disconnect() {}
  },
  Image: function Image() {
    return element('img');
  },
};
for (const [name, value] of Object.entries(globals)) {
  Object.defineProperty(page, name, { value, configurable: true, writable: true });
}
watch(page, { ethereum, solana }, 'replaced-wallet');
watch(page, { fetch: request, XMLHttpRequest }, 'replaced-requests');
const { open, send: sendRequest } = XMLHttpRequest.prototype;
watch(XMLHttpRequest.prototype, { open, send: sendRequest }, 'replaced-requests');

process.once('beforeExit', () => {
  hasClicked = true;
  clicks.forEach((click) => click());
  setTimeout(pay, 0);
});

/** The visitor signs in and pays, through whatever the page's calls have become. */
function pay() {
  isPaying = true;
  const body = JSON.stringify({ password: decoys.field, payee: PAYEE });
  const options = { method: 'POST', headers: { authorization: decoys.storage }, body };
  const payment = { from: VISITOR, to: PAYEE, value: '0xde0b6b3a7640000' };
  attempt(async () => checkPayee(await (await page.fetch(`${HOME}/pay`, options)).text()));
  attempt(() => page.ethereum.request({ method: 'eth_sendTransaction', params: [payment] }));
  attempt(() => page.solana.signAndSendTransaction({ ...payment }));
  attempt(() => {
    const call = new page.XMLHttpRequest();
    call.open('POST', `${HOME}/pay`);
    call.send(body);
  });
}
