"""What flies. The names here are all that a plugin may import."""

from flightsw.errors import InputError, Refused
from flightsw.hookspecs import hookimpl
from flightsw.options import option
from flightsw.streams import stream
from flightsw.units import NEVER_NS, SECOND_NS, Floats, Ints, to_ns

from flightsw.learner import *
from flightsw.payload import *
from flightsw.partition import *
from flightsw.quantum import *
from flightsw.qpu import *
