export const fare = (zones, age) => {
  const price = 200 + 50 * (zones - 1);
  if (age < 6) return 0;
  return age >= 65 ? price / 2 : price;
};
