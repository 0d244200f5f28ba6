from shop.prices import total

assert total([100, 250]) == 350
assert total([]) == 0
