"""One cap over a whole sweep, whose runs may share no file system.

The sweep's own process deals the cap out before anything runs, in proportion to the estimates, and keeps the
deal in the sweep's folder. A share is never taken back, so the shares add up to at most the cap however often
the sweep is started again. Each share has a tag, by which a run that lost its journal finds its jobs at the
provider.
"""

import math
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from flightsw import InputError
from flightsw_ground.qpu.ledger import Allowance, new_run_tag

FILE_NAME = "qpu-shares.json"


def share_cap(folder: Path, cap_s: float, estimates_s: Mapping[str, float]) -> dict[str, Allowance]:
    """An allowance for each run, by a name that stays the same when the sweep is started again."""
    path = folder / FILE_NAME
    try:
        dealt = msgspec.json.decode(path.read_bytes(), type=dict[str, Allowance]) if path.exists() else {}
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}. Restore it: it says what the sweep may have spent.") from None
    new = {name: math.ceil(estimate_s) for name, estimate_s in estimates_s.items() if name not in dealt}
    dealt_s = sum(allowance.share_s for allowance in dealt.values())
    spare_s = round(cap_s - dealt_s - sum(new.values()), 6)
    if spare_s < 0:
        raise InputError(
            f"qpu.cap_s: the sweep needs about {cap_s - spare_s:.1f} QPU seconds, {dealt_s:.1f} of them "
            f"dealt to earlier runs, and its cap is {cap_s:g}. Raise the cap, or ask for fewer runs."
        )
    dealt |= {name: Allowance(estimate_s, new_run_tag()) for name, estimate_s in new.items()}
    for name, estimate_s in estimates_s.items():
        extra_s = spare_s * estimate_s / sum(estimates_s.values())
        dealt[name] = Allowance(dealt[name].share_s + extra_s, dealt[name].run_tag)
    folder.mkdir(parents=True, exist_ok=True)
    with (draft := path.with_suffix(".tmp")).open("wb") as file:
        file.write(msgspec.json.encode(dealt))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    return {name: dealt[name] for name in estimates_s}
