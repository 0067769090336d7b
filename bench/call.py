"""Print the duration in seconds of an API call and its report, for each list of input files.

Usage: call.py FUNCTION KEYWORDS_AS_JSON FILE_LIST...
"""

import json
import sys
import time

import pandas as pd

import bayesnorm

function, keywords, *file_lists = sys.argv[1:]
options = json.loads(keywords)
render_report = (lambda result: result.to_html()) if options.pop("format", None) else str
load_input = pd.read_csv if options.pop("frame", False) else str

# The first input runs twice, because the first call also imports the libraries.
for index, files in enumerate([file_lists[0], *file_lists]):
    data = list(map(load_input, files.split()))
    start = time.perf_counter()
    render_report(getattr(bayesnorm, function)(*data, **options))
    if index > 0:
        print(time.perf_counter() - start)
