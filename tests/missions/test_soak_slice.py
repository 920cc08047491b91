import pytest

from random_missions import CIPHERS, MODES, check_invariants


@pytest.mark.parametrize("seed", range(len(MODES) * len(CIPHERS)))
def test_each_mode_and_cipher_keeps_the_invariants_under_random_faults(tmp_path, seed):
    check_invariants(tmp_path, seed)
