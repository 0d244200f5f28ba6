def fare(zones, age):
    pass
