def fare(zones, age):
    price = 200 + 50 * (zones - 1)
    if age < 6:
        return 0
    return price // 2 if age >= 65 else price
