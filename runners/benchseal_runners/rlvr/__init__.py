"""Train a model on IPO tasks in rounds, beside a control arm, and evaluate it after each."""
