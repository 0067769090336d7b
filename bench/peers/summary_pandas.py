import sys

import pandas as pd
from scipy import stats

y = pd.read_csv(sys.argv[1], usecols=["y"])["y"].dropna().to_numpy()
print(*stats.bayes_mvs(y, 0.95), sep="\n")
