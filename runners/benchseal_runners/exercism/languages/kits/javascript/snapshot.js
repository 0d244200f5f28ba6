// Run with --build-snapshot: stores Node's heap after it has started, with the named packages loaded and compiled.
const Module = require('module');
const path = require('path');
const v8 = require('v8');
const vm = require('vm');

// Node refuses to start from a snapshot in which its own loader has run a file.
const compile = Module.prototype._compile;
Module.prototype._compile = function (source, filename) {
  const require = Object.assign((name) => this.require(name), Module.createRequire(filename));
  const body = vm.compileFunction(source, ['exports', 'require', 'module', '__filename', '__dirname'], { filename });
  return body.call(this.exports, this.exports, require, this, filename, path.dirname(filename));
};
Error.stackTraceLimit = 10; // Missing while a snapshot is built, and Babel looks for it.
v8.setFlagsFromString('--no-lazy');
process.argv.slice(2).forEach((name) => Module.createRequire('/opt/benchseal/libraries/')(name));
v8.setFlagsFromString('--lazy');
delete Error.stackTraceLimit;
Module.prototype._compile = compile;

const { Console } = console;
v8.startupSnapshot.setDeserializeMainFunction(() => {
  console.Console = Console; // Node 20 loses it.
  process.execArgv = []; // Children would be given the snapshot too.
  Module._load(process.argv[1], null, true);
});
