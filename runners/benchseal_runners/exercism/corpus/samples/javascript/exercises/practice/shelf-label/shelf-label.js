export const label = (title) => {
  throw new Error('not written yet');
};
