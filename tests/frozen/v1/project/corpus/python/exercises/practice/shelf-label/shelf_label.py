def label(title):
    pass
