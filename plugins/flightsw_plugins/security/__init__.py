"""Key sources, which fill a link's pool, and ciphers, which draw from it."""

from flightsw import Cipher, KeySource, hookimpl
from flightsw_plugins.security.aes_gcm import AesGcm
from flightsw_plugins.security.fernet import Fernet
from flightsw_plugins.security.ml_kem import MlKem
from flightsw_plugins.security.otp import OneTimePad
from flightsw_plugins.security.plaintext import Plaintext
from flightsw_plugins.security.preshared import Preshared
from flightsw_plugins.security.qkd.protocols import E91, Bb84, DecoyBb84


@hookimpl
def key_sources() -> list[type[KeySource]]:
    return [Bb84, DecoyBb84, E91, MlKem, Preshared]


@hookimpl
def ciphers() -> list[type[Cipher]]:
    return [AesGcm, Fernet, OneTimePad, Plaintext]
