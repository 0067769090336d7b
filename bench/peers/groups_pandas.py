import sys

import pandas as pd
from scipy import stats

rows = []
for label, y in pd.read_csv(sys.argv[1]).groupby("g", sort=False)["y"]:
    estimates = stats.bayes_mvs(y.to_numpy(), 0.95)
    rows.append(
        [label, *(x for estimate in estimates for x in (estimate.statistic, *estimate.minmax))]
    )
pd.DataFrame(rows).to_csv(sys.stdout, index=False)
