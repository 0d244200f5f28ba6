from shop.prices import discounted

assert discounted(1000, 20) == 800
assert discounted(250, 0) == 250
