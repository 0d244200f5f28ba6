"""Coding tasks in Exercism's layout: the corpus, the languages' toolchains, and Aider."""
