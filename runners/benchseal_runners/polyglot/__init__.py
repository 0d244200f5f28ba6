"""Aider's Polyglot suite: real Aider, a fixed protocol, and passes that are audited."""
