export const fare = (zones, age) => {
  throw new Error('not written yet');
};
