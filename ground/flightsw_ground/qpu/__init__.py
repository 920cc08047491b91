"""The ground's side of the QPU: the plan, the process, the journal and the cap."""

from flightsw_ground.qpu.ledger import Allowance
from flightsw_ground.qpu.service import Qpu
from flightsw_ground.qpu.shares import share_cap

__all__ = ["Allowance", "Qpu", "share_cap"]
