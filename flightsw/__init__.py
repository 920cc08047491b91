"""What flies. The names here are all that a plugin may import."""
# mypy: implicit-reexport

from flightsw.errors import InputError, NoKey, Refused
from flightsw.hookspecs import hookimpl
from flightsw.options import option
from flightsw.streams import stream
from flightsw.units import NEVER_NS, SECOND_NS, Floats, Ints, to_ns
from flightsw.messages import LinkMessage, Message, ServiceMessage, on_boot, on_message, on_timer
from flightsw.model import Model
from flightsw.plan import GROUND, Contact, ContactPlan
from flightsw.protocols import Cipher, Cluster, KeySource, Parcel, Router, Service, TrainingMode

from flightsw.learner import *
from flightsw.payload import *
from flightsw.partition import *
from flightsw.quantum import *
from flightsw.qpu import *

from flightsw.executive.node import Ground, Node, Satellite
from flightsw.link.pools import KeyPool
from flightsw.mission import Mission
