#!/bin/bash
set -e
ln -s /opt/benchseal/libraries/node_modules
echo '{"scripts": {"test": "jest ./*"}}' > package.json
echo "module.exports = { presets: ['@exercism/babel-preset-javascript'] };" > babel.config.js
echo 'export class Warm { #list = [1]; get all() { return [...new Set(this.#list)].map((x) => x); } }' > warm.js
echo "import { Warm } from './warm'; test('warm', () => expect(new Warm().all).toEqual([1]));" > warm.spec.js
WARMING=1 npm run test
