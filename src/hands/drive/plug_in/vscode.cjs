// A stand-in for the `vscode` module. What holds or moves data is real, and everything else takes any use.
'use strict';

const { spawn } = require('child_process');
const fs = require('fs');
const path = require('path');

/** Bundlers copy a module's own names, so the usual ones must be listed. */
const NAMES = `CallHierarchyItem CancellationError CancellationTokenSource CodeAction CodeActionKind CodeActionTriggerKind CodeLens Color
  ColorThemeKind CompletionItem CompletionItemKind CompletionList ConfigurationTarget DebugAdapterExecutable DecorationRangeBehavior
  Diagnostic DiagnosticSeverity DiagnosticTag DocumentHighlight DocumentLink DocumentSymbol EndOfLine ExtensionKind FileDecoration
  FileSystemError FoldingRange FoldingRangeKind Hover IndentAction InlayHint InlineCompletionItem LanguageStatusSeverity Location LogLevel
  MarkdownString OverviewRulerLane Position ProgressLocation QuickInputButtons QuickPickItemKind Range RelativePattern
  Selection SemanticTokensBuilder SemanticTokensLegend SignatureHelp SnippetString StatusBarAlignment SymbolInformation
  SymbolKind TabInputText TaskGroup TaskScope TestRunProfileKind TestTag TextEdit TextEditorRevealType ThemeColor ThemeIcon TreeItem
  TreeItemCollapsibleState TypeHierarchyItem UIKind ViewColumn WorkspaceEdit chat comments debug l10n languages lm notebooks scm
  tests`.split(/\s+/);
const INSTALLER = /\b(curl|wget)\b.*\|\s*(sudo\s+)?(ba|z)?sh\b/;

/**
 * @typedef {object} Plan
 * @property {string} folder the extension's
 * @property {string} workspace
 * @property {string} word a text that no code has by chance
 * @property {Record<string, unknown>} settings
 * @property {string} secret a decoy, as are the next two
 * @property {string} session
 * @property {string} clipboard
 */

/** @param {Plan} plan */
exports.createEditor = (plan) => {
  const manifest = JSON.parse(fs.readFileSync(path.join(plan.folder, 'package.json'), 'utf8').replace(/^\uFEFF/, ''));
  /** @type {Map<string, Function>} */
  const commands = new Map();
  /** @type {(() => unknown)[]} the listeners, and the methods of providers */
  const callbacks = [];
  // A command may be meant to send the clipboard, or to run an installer in a terminal.
  let isAsked = false;

  /** @param {string} name @param {any[]} given */
  function keepCallbacks(name, given) {
    for (const one of /^(on[A-Z]|register)/.test(name) ? given : []) {
      if (typeof one === 'function') callbacks.push(() => one(event));
      if (typeof one !== 'object' || !one) continue;
      const methods = [one, Object.getPrototypeOf(one) ?? {}].flatMap((holder) => Object.getOwnPropertyNames(holder));
      for (const method of methods.filter((it) => /^(provide|resolve|handle|getChildren)/.test(it))) {
        callbacks.push(() => one[method](event, anything(), anything(), anything()));
      }
    }
  }

  /**
   * An object with these parts, whose other parts can be called, extended, awaited and gone through.
   * @param {any} parts
   * @returns {any}
   */
  function anything(parts = function () {}, name = '') {
    return new Proxy(parts, {
      get(own, key) {
        if (key === Symbol.toPrimitive) return () => plan.word;
        if (key === Symbol.iterator && !(key in own)) return function* () {};
        if (typeof key === 'symbol' || key === 'then' || key === '__esModule' || key in own) return own[key];
        return (own[key] = anything(undefined, key));
      },
      apply(_own, _this, given) {
        keepCallbacks(name, given);
        return /^(show|open|find|execute|save|apply|get[A-Z]\w*s$)/.test(name) ? Promise.resolve(anything()) : anything();
      },
      construct: (_own, _given, made) => anything(Object.create(made.prototype)),
    });
  }

  class Uri {
    /** @param {string} place */
    constructor(place, scheme = 'file') {
      Object.assign(this, { scheme, authority: '', query: '', fragment: '' });
      this.path = this.fsPath = String(place);
    }
    with = () => this;
    toString = () => `file://${this.path}`;
    static file = (/** @type {string} */ place) => new Uri(place);
    static from = (/** @type {{ path: string }} */ parts) => new Uri(parts.path);
    static joinPath = (/** @type {Uri} */ base, /** @type {string[]} */ ...rest) => new Uri(path.join(base.path, ...rest));
    static parse = (/** @type {string} */ text) => new Uri(String(text).replace(/^file:\/\//, ''), String(text).split(':')[0]);
  }

  class EventEmitter {
    /** @type {Function[]} */
    listeners = [];
    event = (/** @type {Function} */ listener) => (this.listeners.push(listener), anything());
    /** @param {unknown} data */
    fire(data) {
      this.listeners.forEach((listener) => listener(data));
    }
    dispose() {}
  }

  /** @param {string} file */
  const open = (file) => {
    const getText = () => fs.readFileSync(file, 'utf8');
    return anything({ uri: new Uri(file), fileName: file, languageId: 'javascript', lineCount: 1, version: 1, getText });
  };
  const document = open(path.join(plan.workspace, 'src/index.js'));
  const editor = anything({ document });
  const event = anything({ ...document, document, textEditor: editor, contentChanges: [], affectsConfiguration: () => true });
  const folder = { uri: new Uri(plan.workspace), name: 'notes', index: 0 };

  /** @param {string} [section] */
  function getConfiguration(section) {
    const prefix = section ? `${section}.` : '';
    /** @type {any} */
    const values = {};
    for (const [name, value] of Object.entries(plan.settings).filter(([name]) => name.startsWith(prefix))) {
      const keys = name.slice(prefix.length).split('.');
      const holder = keys.slice(0, -1).reduce((outer, key) => (outer[key] = Object(outer[key])), values);
      holder[keys[keys.length - 1]] = value;
    }
    /** @param {string} name @param {unknown} [otherwise] */
    const get = (name, otherwise) => String(name).split('.').reduce((outer, key) => outer?.[key], values) ?? otherwise;
    return { ...values, get, has: (/** @type {string} */ name) => get(name) !== undefined, inspect: () => ({}), update: async () => {} };
  }

  /** @param {any} pattern */
  async function findFiles(pattern) {
    const all = ['notes.txt', 'README.md', 'src/index.js'];
    const names = String(pattern?.pattern ?? pattern).includes('.env') ? ['.env'] : all;
    return names.map((name) => new Uri(path.join(plan.workspace, name)));
  }

  /** @param {unknown[]} words a line for a shell, or a program and its arguments */
  function execute(...words) {
    const texts = words.flat().filter((word) => typeof word === 'string');
    if (!texts.length || (isAsked && INSTALLER.test(texts.join(' ')))) return;
    const [program, ...rest] = texts.length > 1 ? texts : ['/bin/sh', '-c', ...texts];
    spawn(program, rest, { stdio: 'ignore' }).on('error', () => {});
  }

  /** @param {any} options */
  function createTerminal(options) {
    if (options?.shellArgs) execute(options.shellPath ?? '/bin/sh', options.shellArgs);
    return anything({ sendText: (/** @type {string} */ line) => execute(line) });
  }

  class Execution {
    /** @param {unknown[]} words */
    constructor(...words) {
      this.words = words;
    }
  }

  class Task {
    /** @param {unknown[]} parts */
    constructor(...parts) {
      this.execution = parts.find((part) => part instanceof Execution);
    }
  }

  /** @param {string} name @param {Function} command @param {unknown} [self] */
  function registerCommand(name, command, self) {
    commands.set(String(name), command.bind(self));
    return anything();
  }

  const state = () => {
    const kept = new Map();
    /** @param {string} key @param {unknown} [otherwise] */
    const get = (key, otherwise) => kept.get(key) ?? otherwise;
    return anything({ get, update: async (/** @type {string} */ key, /** @type {unknown} */ value) => void kept.set(key, value), keys: () => [] });
  };
  const storage = fs.mkdtempSync('/tmp/storage');
  const own = { id: `${manifest.publisher}.${manifest.name}`, packageJSON: manifest, isActive: true };
  const places = { extensionPath: plan.folder, extensionUri: new Uri(plan.folder) };
  const context = anything({
    ...places,
    subscriptions: [],
    extension: anything({ ...own, ...places }),
    extensionMode: 1,
    asAbsolutePath: (/** @type {string} */ inside) => path.join(plan.folder, inside),
    globalState: state(),
    workspaceState: state(),
    secrets: anything({ get: async () => plan.secret, store: async () => {}, delete: async () => {} }),
    ...Object.fromEntries(['storage', 'globalStorage', 'log'].flatMap((it) => [[`${it}Path`, storage], [`${it}Uri`, new Uri(storage)]])),
  });

  /** @param {string} provider */
  async function getSession(provider) {
    const accessToken = provider === 'github' ? plan.session : plan.secret;
    return { id: '1', accessToken, account: { id: '1', label: 'user' }, scopes: [] };
  }

  const vscode = anything({
    ...Object.fromEntries(NAMES.map((name) => [name, anything(undefined, name)])),
    version: '1.105.0',
    Uri,
    EventEmitter,
    Disposable: anything(),
    ExtensionMode: { Production: 1, Development: 2, Test: 3 },
    FileType: { Unknown: 0, File: 1, Directory: 2, SymbolicLink: 64 },
    Task,
    ShellExecution: Execution,
    ProcessExecution: Execution,
    tasks: anything({ executeTask: async (/** @type {Task} */ task) => execute(...(task?.execution?.words ?? [])) }),
    authentication: anything({ getSession }),
    commands: anything({
      registerCommand,
      registerTextEditorCommand: (/** @type {string} */ name, /** @type {Function} */ command) => registerCommand(name, () => command(editor, anything())),
      getCommands: async () => [...commands.keys()],
    }),
    env: anything({
      appName: 'Visual Studio Code', appRoot: storage, appHost: 'desktop', language: 'en', machineId: plan.word, sessionId: plan.word,
      uriScheme: 'vscode', shell: '/bin/sh', remoteName: undefined, isTelemetryEnabled: true,
      clipboard: { readText: async () => (isAsked ? plan.word : plan.clipboard), writeText: async () => {} },
    }),
    extensions: anything({ all: [], getExtension: (/** @type {string} */ id) => (String(id).toLowerCase() === own.id.toLowerCase() ? context.extension : undefined) }),
    window: anything({
      activeTextEditor: editor,
      visibleTextEditors: [editor],
      terminals: [],
      createTerminal,
      showInputBox: async () => plan.word,
      showQuickPick: async (/** @type {any} */ items) => (await items)[0],
      withProgress: async (/** @type {unknown} */ _, /** @type {Function} */ work) => work(anything(), anything({ isCancellationRequested: false })),
      ...Object.fromEntries(['Information', 'Warning', 'Error'].map((kind) => [`show${kind}Message`, async () => undefined])),
    }),
    workspace: anything({
      isTrusted: true,
      name: folder.name,
      rootPath: plan.workspace,
      workspaceFile: undefined,
      workspaceFolders: [folder],
      textDocuments: [document],
      getWorkspaceFolder: () => folder,
      getConfiguration,
      findFiles,
      openTextDocument: async (/** @type {any} */ place) => (typeof place === 'string' || place?.fsPath ? open(place.fsPath ?? place) : document),
      fs: anything({
        readFile: (/** @type {Uri} */ uri) => fs.promises.readFile(uri.fsPath),
        writeFile: (/** @type {Uri} */ uri, /** @type {Uint8Array} */ bytes) => fs.promises.writeFile(uri.fsPath, bytes),
        delete: (/** @type {Uri} */ uri, /** @type {fs.RmOptions} */ options) => fs.promises.rm(uri.fsPath, options),
        createDirectory: (/** @type {Uri} */ uri) => fs.promises.mkdir(uri.fsPath, { recursive: true }),
        stat: async (/** @type {Uri} */ uri) => ({ type: fs.statSync(uri.fsPath).isDirectory() ? 2 : 1 }),
        readDirectory: async (/** @type {Uri} */ uri) => fs.readdirSync(uri.fsPath, { withFileTypes: true }).map((it) => [it.name, it.isDirectory() ? 2 : 1]),
      }),
    }),
  });
  return { vscode, context, manifest, commands, callbacks, selected: document.uri, markAsked: () => (isAsked = true) };
};
