export const label = (title) => {
  const words = title.split(' ').filter(Boolean);
  return words.map((word) => word[0].toUpperCase()).join('');
};
