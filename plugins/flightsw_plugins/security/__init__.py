"""Key sources, which fill a link's pool, and ciphers, which draw from it."""

from flightsw import Cipher, KeySource, hookimpl
from flightsw_plugins.security.aes_gcm import AesGcm
from flightsw_plugins.security.preshared import Preshared


@hookimpl
def key_sources() -> list[type[KeySource]]:
    return [Preshared]


@hookimpl
def ciphers() -> list[type[Cipher]]:
    return [AesGcm]
