"""The quantum classifier on board: a gate table, the C kernel that runs it, and the training around that."""

from flightsw.learner.aggregation import Aggregator
from flightsw.learner.classifier import Classifier, Score
from flightsw.learner.design import Circuit, CircuitDesign
from flightsw.learner.table import MAX_QUBITS, Readout
from flightsw.learner.training import Backend, Device, Objective, Optimizer, Trainer

__all__ = [
    "MAX_QUBITS",
    "Aggregator",
    "Backend",
    "Circuit",
    "CircuitDesign",
    "Classifier",
    "Device",
    "Objective",
    "Optimizer",
    "Readout",
    "Score",
    "Trainer",
]
