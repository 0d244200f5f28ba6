"""The BagIt bag around a run: how it is laid out, written, read and checked."""
