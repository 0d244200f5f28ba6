"""The model under test, for every runner that calls one: its server, its endpoint and what it costs."""

from benchseal_runners.model.context import NeededContext
from benchseal_runners.model.endpoint import Calls, Endpoint, Reply
from benchseal_runners.model.refusals import RefusalLimit
from benchseal_runners.model.under_test import Model

__all__ = ["Calls", "Endpoint", "Model", "NeededContext", "RefusalLimit", "Reply"]
