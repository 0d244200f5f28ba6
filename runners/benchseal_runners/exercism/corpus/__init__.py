"""Coding tasks in Exercism's layout: the pinned corpus, the samples, or the user's own."""

from benchseal_runners.exercism.corpus.loading import Corpus, known_ids, load_corpus, sealed_tasks, select_ids
from benchseal_runners.exercism.corpus.sources import PINNED, SAMPLES, corpus_downloads
from benchseal_runners.exercism.corpus.task import Task

__all__ = [
    "PINNED",
    "SAMPLES",
    "Corpus",
    "Task",
    "corpus_downloads",
    "known_ids",
    "load_corpus",
    "sealed_tasks",
    "select_ids",
]
