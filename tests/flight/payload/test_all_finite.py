import numpy as np
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

from flightsw.payload import all_finite


@given(arrays(st.sampled_from([np.float16, np.float32, np.float64]), st.integers(0, 70)))
def test_it_agrees_with_numpy_and_never_warns(values):
    with np.errstate(all="raise"):
        assert all_finite(values) is bool(np.isfinite(values).all())
