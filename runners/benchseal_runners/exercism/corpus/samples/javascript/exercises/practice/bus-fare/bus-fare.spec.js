import { fare } from './bus-fare';

describe('fare', () => {
  test('one zone', () => {
    expect(fare(1, 30)).toBe(200);
  });

  xtest('three zones', () => {
    expect(fare(3, 30)).toBe(300);
  });

  xtest('a small child', () => {
    expect(fare(2, 5)).toBe(0);
  });

  xtest('a senior', () => {
    expect(fare(2, 65)).toBe(125);
  });
});
