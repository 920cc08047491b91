"""Qiskit circuits, lowered to the gate table that satellites run."""

from flightsw_ground.circuits.lowering import lower

__all__ = ["lower"]
