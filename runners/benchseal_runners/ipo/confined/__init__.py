"""What runs inside the sandbox, on its Python 3.10, with only the standard library and `values.py`."""
