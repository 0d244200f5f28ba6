"""A user's own training scripts, declared in a course.toml and run unchanged."""
