from shop.labels import label

assert label(["sale", "new", "sale"]) == "new, sale"
