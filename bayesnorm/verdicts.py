"""The verdicts on a requirement."""

from collections.abc import Sequence

import numpy as np

from bayesnorm.numerics.arrays import Texts

MET, FAILED, UNDECIDED = "met", "failed", "undecided"


def combine_verdicts(verdicts: Sequence[Texts]) -> Texts:
    """Combine several requirements, row by row: failed if any fails, and met if all are met."""
    table = np.array(verdicts)
    conditions = [(table == FAILED).any(axis=0), (table == MET).all(axis=0)]
    return np.select(conditions, [FAILED, MET], UNDECIDED).astype(object)
