#!/bin/bash
# One run of npm, Jest and Babel, at the end of which bytecode.js stores what V8 compiled.
set -e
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
[[ -s /opt/benchseal/cache/npm.bytecode && -s /opt/benchseal/cache/jest.bytecode ]]
