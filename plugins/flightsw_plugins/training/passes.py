"""When passes come, and how long a model takes to cross in them or to be trained."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from flightsw import GROUND, NEVER_NS, SECOND_NS, Contact, ContactPlan, InputError, Mission, Satellite


def passes(plan: ContactPlan, satellite: str, after_ns: int) -> Iterator[Contact]:
    """A satellite's passes that end after a time. One that outlasts an orbit counts anew in each orbit."""
    for contact in plan.contacts(satellite, after_ns):
        if contact.peer == GROUND:
            starts_ns = plan.places[satellite].pass_starts_ns(contact.start_ns, contact.end_ns)
            for start_ns, end_ns in pairwise([*starts_ns, contact.end_ns]):
                if end_ns > after_ns:
                    yield contact._replace(start_ns=start_ns, end_ns=end_ns)


def crossed_ns(plan: ContactPlan, sender: str, receiver: str, size_bytes: float, start_ns: int) -> int:
    """When some bytes will have crossed between the ground and a satellite; `NEVER_NS` if they never do."""
    for contact in passes(plan, receiver if sender == GROUND else sender, start_ns):
        bytes_per_ns = (contact.receive_bps if sender == GROUND else contact.send_bps) / (8 * SECOND_NS)
        begin_ns = max(start_ns, contact.start_ns)
        if (end_ns := begin_ns + int(size_bytes / bytes_per_ns)) < contact.end_ns:
            return end_ns + contact.light_ns
        size_bytes -= (contact.end_ns - begin_ns) * bytes_per_ns
    return NEVER_NS


def round_trip_ns(contact: Contact, size_bytes: int) -> int:
    """How long some bytes take to go one way over a link, and as many to come back."""
    return contact.delay_ns(size_bytes) + contact._replace(send_bps=contact.receive_bps).delay_ns(size_bytes)


def training_ns(satellite: Satellite) -> int:
    return (
        satellite.job_end_ns(satellite.training_flops) - satellite.job_end_ns(0) if satellite.samples else 0
    )


def has_pass(plan: ContactPlan, satellite: str) -> bool:
    return plan.next_contact(satellite, GROUND, 0) is not None


def note_left_out(mission: Mission, served: Collection[str], whose: str) -> None:
    """Name those that cannot take part for want of a pass, or refuse the mission if that is all of them."""
    if not served:
        raise InputError(
            f'training.mode = "{mission.mode.name}" needs the ground, but no satellite has a pass during the '
            "mission. Raise duration_s, or add a station. `flightsw contacts` shows who can talk."
        )
    if names := sorted(set(mission.plan.satellites) - set(served)):
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        mission.notes.append(f"Left out, because {whose} no pass: {', '.join(names[:5])}{more}.")
