"""One module for each lesson, whose `LESSON` is its class."""
