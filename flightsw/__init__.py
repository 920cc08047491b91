"""What flies. Most plugins need only these names; `learning`, `payload` and `quantum` have the rest."""

from flightsw.contracts import (
    Cipher as Cipher,
    Cluster as Cluster,
    Figures as Figures,
    KeySource as KeySource,
    Parcel as Parcel,
    Recorded as Recorded,
    Router as Router,
    Service as Service,
    TrainingMode as TrainingMode,
)
from flightsw.declarations import (
    Event as Event,
    Metric as Metric,
    is_flightsws as is_flightsws,
    name_of as name_of,
)
from flightsw.errors import InputError as InputError, NoKey as NoKey, QpuError as QpuError, Refused as Refused
from flightsw.executive.images import Image as Image, Images as Images, Versions as Versions
from flightsw.executive.jobs import JobCutShort as JobCutShort
from flightsw.executive.messages import (
    Command as Command,
    LinkMessage as LinkMessage,
    Message as Message,
    ServiceMessage as ServiceMessage,
)
from flightsw.executive.spacecraft import SpacecraftState as SpacecraftState
from flightsw.executive.store import State as State
from flightsw.executive.triggers import (
    on_boot as on_boot,
    on_contact_closed as on_contact_closed,
    on_contact_opened as on_contact_opened,
    on_message as on_message,
    on_timer as on_timer,
)
from flightsw.hookspecs import hookimpl as hookimpl
from flightsw.learning.aggregation import Aggregator as Aggregator, WeightedMean as WeightedMean
from flightsw.learning.model import CodecArray as CodecArray, Difference as Difference, Model as Model
from flightsw.learning.nodes import Ground as Ground, Node as Node, Satellite as Satellite
from flightsw.learning.objective import Objective as Objective, Optimizer as Optimizer
from flightsw.learning.partition import Orbits as Orbits, Partition as Partition, TrainingRows as TrainingRows
from flightsw.link.events import MESSAGES_REFUSED as MESSAGES_REFUSED, MessageRefused as MessageRefused
from flightsw.link.pools import KeyPool as KeyPool
from flightsw.mission import Mission as Mission
from flightsw.options import filled_in as filled_in, option as option
from flightsw.orbits import Position as Position
from flightsw.payload import (
    Codec as Codec,
    CodecContext as CodecContext,
    dequantize as dequantize,
    quantize as quantize,
)
from flightsw.plan import GROUND as GROUND, Contact as Contact, ContactPlan as ContactPlan, Place as Place
from flightsw.quantum.backend import Backend as Backend, Device as Device
from flightsw.quantum.circuit import Circuit as Circuit, CircuitDesign as CircuitDesign
from flightsw.quantum.kernel.classifier import Classifier as Classifier
from flightsw.quantum.kernel.table import Readout as Readout
from flightsw.quantum.qpu import QpuBackend as QpuBackend
from flightsw.settings import UNLIMITED_ROUNDS as UNLIMITED_ROUNDS
from flightsw.streams import stream as stream
from flightsw.topology import Crosslinks as Crosslinks, Geometry as Geometry, Topology as Topology
from flightsw.units import (
    NEVER_NS as NEVER_NS,
    SECOND_NS as SECOND_NS,
    Floats as Floats,
    Ints as Ints,
    to_ns as to_ns,
)
