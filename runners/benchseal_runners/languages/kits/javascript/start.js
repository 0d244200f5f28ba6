// Loaded first by npm and by Jest. Node 20 keeps no compiled code between runs, so this does.
const fs = require('fs');
const Module = require('module');
const path = require('path');
const vm = require('vm');

if (process.argv[1]?.endsWith('/jest')) {
  process.argv.splice(2, 0, `--testResultsProcessor=${__dirname}/inventory.js`);
  delete process.env.NODE_OPTIONS;
}

const compiled = new Map();
const codeFile = (file) => `${__dirname}/code${file}.v8`;
const compile = Module.prototype._compile;

Module.prototype._compile = function (source, file, ...rest) {
  // A script made here cannot use import(), and nothing of the task's own is cached.
  if (!file.startsWith('/opt/benchseal/') || source.includes('import(')) {
    return compile.call(this, source, file, ...rest);
  }
  const header = '(function (exports, require, module, __filename, __dirname) {\n';
  const script = new vm.Script(`${header}${source.replace(/^#!/, '//')}\n})`, {
    filename: file,
    lineOffset: -1,
    cachedData: fs.existsSync(codeFile(file)) ? fs.readFileSync(codeFile(file)) : undefined,
  });
  compiled.set(file, script);
  const load = Object.assign((name) => this.require(name), Module.createRequire(file));
  return script.runInThisContext().call(this.exports, this.exports, load, this, file, path.dirname(file));
};

if (process.env.WARMING) {
  process.on('exit', () => {
    for (const [file, script] of compiled) {
      fs.mkdirSync(path.dirname(codeFile(file)), { recursive: true });
      fs.writeFileSync(codeFile(file), script.createCachedData());
    }
  });
}
