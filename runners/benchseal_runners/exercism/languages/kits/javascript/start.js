// Node loads this first, for npm and then for Jest, whose own children are left alone.
const useBytecode = require('./bytecode.js');

if (process.argv[1]?.endsWith('/npm')) useBytecode(`${__dirname}/npm.bytecode`);
if (process.argv[1]?.endsWith('/jest')) {
  process.argv.splice(2, 0, `--testResultsProcessor=${__dirname}/inventory.js`);
  delete process.env.NODE_OPTIONS;
  // Babel is done before optimising it would pay. A hot loop is still optimised, some milliseconds later.
  // Worker threads would start later, so this goes only with the snapshot.
  if (process.execArgv.includes('--snapshot-blob')) {
    require('v8').setFlagsFromString('--interrupt-budget=2000000 --semi-space-growth-factor=16');
  }
  useBytecode(`${__dirname}/jest.bytecode`);
  // Without the snapshot: Babel's plugins take a stack trace as they load, which is slow once Jest has started.
  require('/opt/benchseal/libraries/node_modules/@babel/preset-env');
}
