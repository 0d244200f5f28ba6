#!/bin/bash
set -e
cache=/opt/benchseal/cache

# Only Babel is loaded ahead. As they load, Jest's and npm's modules look at the folder and the process.
snapshot() { NODE_OPTIONS= node --snapshot-blob $cache/$1.snapshot --build-snapshot $cache/snapshot.js "${@:2}"; }
snapshot npm
snapshot jest @babel/{preset-env,generator} babel-plugin-istanbul babel-preset-jest

# One run of npm and Jest, at the end of which bytecode.js stores what V8 compiled.
ln -s /opt/benchseal/libraries/node_modules
echo '{"scripts": {"test": "jest ./*"}}' > package.json
echo "module.exports = { presets: ['@exercism/babel-preset-javascript'] };" > babel.config.js
cat > warm.js <<'JS'
export class Warm {
  #words = new Map();
  constructor(text = '') {
    for (const [place, word] of text.split(/\s+/).entries()) this.#words.set(word, { place });
  }
  get words() {
    if (this.#words.has('')) throw new Error(`${this.#words.size} words`);
    return [...this.#words.keys()].map((word) => word?.toLowerCase() ?? null);
  }
}
JS
cat > warm.spec.js <<'JS'
import { Warm } from './warm';

describe('warm', () => {
  test('returns', () => expect(new Warm('A b').words).toEqual(['a', 'b']));
  test('throws', () => expect(() => new Warm().words).toThrow(new Error('1 words')));
});
JS
npm run test
[[ -s $cache/npm.bytecode && -s $cache/jest.bytecode ]]
