"""The ground's side of the QPU: the plan, the process, the journal and the cap."""

from flightsw_ground.qpu.commands import cancel, check, estimate, evaluate, jobs, paid_estimate_s
from flightsw_ground.qpu.ledger import Allowance
from flightsw_ground.qpu.service import Qpu
from flightsw_ground.qpu.shares import share_cap

__all__ = [
    "Allowance",
    "Qpu",
    "cancel",
    "check",
    "estimate",
    "evaluate",
    "jobs",
    "paid_estimate_s",
    "share_cap",
]
