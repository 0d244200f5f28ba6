// Gives a tool its own modules as they were found and compiled during warm.sh. Other files are loaded as usual.
const fs = require('fs');
const Module = require('module');
const path = require('path');
const v8 = require('v8');
const vm = require('vm');

// Only Node's own loader can give a module `import()`, or skip a `#!` line.
const canStore = (code, filename) => filename?.includes('/node_modules/') && !/^#!|\bimport\(/m.test(code);
// Node and Jest wrap the same file differently.
const keyOf = (code, filename) => `${filename} ${code.length}`;

module.exports = (store) => {
  const warming = !fs.existsSync(store);
  const { bytecode, places } = warming ? { bytecode: new Map() } : v8.deserialize(fs.readFileSync(store));
  const scripts = new Map();
  Object.assign(Module._pathCache, places);

  vm.Script = class Script extends vm.Script {
    constructor(code, options) {
      const key = keyOf(`${code}`, options?.filename);
      super(code, bytecode.has(key) ? { ...options, cachedData: bytecode.get(key) } : options);
      if (warming && canStore(code, options?.filename)) scripts.set(key, this);
    }
  };

  const compile = Module.prototype._compile;
  Module.prototype._compile = function (source, filename) {
    const code = Module.wrap(`\n${source}`);
    const stored = warming ? canStore(code, filename) : bytecode.has(keyOf(code, filename));
    if (!stored) return compile.call(this, source, filename);
    const require = Object.assign((name) => this.require(name), Module.createRequire(filename));
    const body = new vm.Script(code, { filename, lineOffset: -1 }).runInThisContext();
    return body.call(this.exports, this.exports, require, this, filename, path.dirname(filename));
  };

  // By the end, the bytecode includes each function that has run.
  if (warming) {
    process.on('exit', () => {
      scripts.forEach((script, key) => bytecode.set(key, script.createCachedData()));
      const shared = Object.entries(Module._pathCache).filter(([request]) => !request.includes(process.cwd()));
      fs.writeFileSync(store, v8.serialize({ bytecode, places: Object.fromEntries(shared) }));
    });
  }
};
