import numpy as np
import pytest
from scipy import stats

from models.evaluation.report import interval


def test_interval_matches_scipys_t_test():
    values = np.random.default_rng(0).normal(80, 9, size=12)
    low, high = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    found = interval(values)
    assert (found.mean - found.half_width, found.mean + found.half_width) == pytest.approx((low, high))


def test_one_value_claims_no_interval():
    assert f"{interval([3]):+.1f}" == "+3.0"
    assert f"{interval([3, 3])}" == "3.00 ± 0.00"
