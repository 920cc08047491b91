"""Federated learning, built on the executive: learners, models, and the steps of an update."""

from flightsw.learning.alignment import aligned_copy as aligned_copy, is_aligned as is_aligned
from flightsw.learning.events import LapVoid as LapVoid
from flightsw.learning.learner import (
    Architecture as Architecture,
    Inputs as Inputs,
    Learner as Learner,
    ModelDesign as ModelDesign,
    Problem as Problem,
    Rows as Rows,
    Score as Score,
)
from flightsw.learning.masking import Masking as Masking
from flightsw.learning.model import Masked as Masked
from flightsw.learning.steps import Form as Form, UpdateStep as UpdateStep
from flightsw.plugin_source import PluginSource as PluginSource
