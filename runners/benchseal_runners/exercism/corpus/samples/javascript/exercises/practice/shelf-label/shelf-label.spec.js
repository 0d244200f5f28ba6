import { label } from './shelf-label';

describe('label', () => {
  test('one word', () => {
    expect(label('tides')).toBe('T');
  });

  xtest('several words', () => {
    expect(label('a tale of tides')).toBe('ATOT');
  });

  xtest('extra spaces', () => {
    expect(label('  deep   water ')).toBe('DW');
  });

  xtest('no words', () => {
    expect(label('')).toBe('');
  });
});
