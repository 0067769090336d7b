"""The benchmark cases. data.py generates each input file from its name."""

# For each bayesnorm command: the peer scripts, each with any arguments after the file name.
PEERS = {
    "summary tall-10.csv": ["summary_pandas", "summary_polars"],
    "summary tall-1e7.csv": [
        "summary_duckdb",
        "summary_lean_polars",
        "summary_pandas",
        "summary_polars",
    ],
    "summary wide-1e7.csv --column y": [
        "summary_duckdb",
        "summary_lean_polars",
        "summary_pandas",
        "summary_polars",
    ],
    "summary by50-1e7.csv --by g": ["summary_duckdb g"],
    "summary tall-5e7.parquet": ["moments_duckdb"],
    "summary unrounded-5e7.parquet": ["moments_duckdb"],
    "summary by50-5e7.parquet --by g": ["moments_duckdb g"],
    "summary parts-1000": ["summary_duckdb"],
    "run tall-10.csv": ["figures_pyplot"],
    "summary groups-2000.csv --by g --format csv": ["groups_pandas"],
    "sample tall-10.csv --draws 1000000": ["draws_pandas"],
}

_MODELS = ["--model t", "--model ar1", "--batch lot", "--rounded 0.0001"]
_LIMITS = "--lsl 40 --usl 160"
_OPTIONAL_QUANTITIES = ["--quantity cv", "--log --quantity arithmetic_mean"]
_MODELS_WITH_LIMITS = [
    f"{model} {limits}" for model in _MODELS for limits in (_LIMITS, "--coverage 0.99")
]
_SMALL_SUMMARY = "summary keyed-100.csv --column y"
_GROUPED_SUMMARY = "summary lots-2000.csv --column y --by g"

PYMC = {
    f"{_SMALL_SUMMARY} --model t": ["models_pymc t"],
    f"{_SMALL_SUMMARY} --model ar1": ["models_pymc ar1"],
    f"{_SMALL_SUMMARY} --batch lot": ["models_pymc batches"],
}

# For each plain summary: the commands timed relative to it. Censored files have 10% limits.
RATIOS = {
    "summary groups-10000.csv --by g": [
        "check groups-10000.csv --by g",
        "compare groups-10000.csv --by g --log",
        f"summary groups-10000.csv --by g {_LIMITS}",
    ],
    _SMALL_SUMMARY: [
        *(f"{_SMALL_SUMMARY} {model}" for model in _MODELS),
        "summary censored-100.csv --column y",
        *(f"{_SMALL_SUMMARY} {options}" for options in _OPTIONAL_QUANTITIES + _MODELS_WITH_LIMITS),
        "compare keyed-100.csv --column y --by lot --quantity effect_size",
    ],
    "summary tall-1e7.csv": [f"summary tall-1e7.csv {_LIMITS}"],
    "summary tall-1e6.csv": ["summary tall-1e6.csv --model ar1", "summary tall-1e6.csv --model t"],
    _GROUPED_SUMMARY: [
        *(f"{_GROUPED_SUMMARY} {model}" for model in _MODELS),
        "summary censoredlots-2000.csv --column y --by g",
        *(f"{_GROUPED_SUMMARY} {options}" for options in _OPTIONAL_QUANTITIES),
        "compare lots-2000.csv --column y --by g --quantity effect_size",
        f"{_GROUPED_SUMMARY} --model t {_LIMITS}",
        f"{_GROUPED_SUMMARY} --batch lot {_LIMITS}",
    ],
    "summary tall-10.csv": [
        "plan twogroups-12.csv --by g --require 'effect_size > 0.2'",
        "summary stray-3.xlsx",
        "summary binary-8.csv --rounded 1 --quantity cv",
    ],
    "summary lots-500.csv --column y --by g --batch lot": [
        f"summary lots-500.csv --column y --by g --batch lot {_LIMITS}"
    ],
    # On 2,000 groups, each of these takes up to half a minute.
    "summary lots-200.csv --column y --by g": [
        f"summary lots-200.csv --column y --by g {options}" for options in _MODELS_WITH_LIMITS
    ],
}

_COLUMN_Y = {"column": "y"}
_SUITE_FILES = "old-{0}.txt new-{0}.txt"
_GATE = {"log": True, "require": "ratio < 1.02", "undecided": "pass"}

# Each case: title, unit of size, smaller size, API function, file pattern, keywords.
SCALING = [
    (
        "`--where`",
        "rows",
        10**6,
        "fit",
        "keyed-{}.csv",
        _COLUMN_Y | {"where": ["lot != L3", "y > 70"]},
    ),
    ("two keys", "rows", 10**6, "fit", "keyed-{}.csv", _COLUMN_Y | {"by": ["g", "lot"]}),
    ("`--all-columns`", "columns", 100, "fit", "columns-{}.csv", {"all_columns": True}),
    (
        "`--pair-by`",
        "rows",
        10**5,
        "compare",
        "pairs-{}.csv",
        _COLUMN_Y | {"by": "g", "pair_by": "id"},
    ),
    ("durations", "rows", 10**5, "fit", "durations-{}.csv", {}),
    ("JSON Lines", "rows", 10**5, "fit", "keyed-{}.jsonl", _COLUMN_Y),
    ("a directory", "parts", 100, "fit", "parts-{}", {}),
    ("`--model t`", "rows", 10**5, "fit", "keyed-{}.csv", _COLUMN_Y | {"model": "t"}),
    ("`--model ar1`", "rows", 10**6, "fit", "keyed-{}.csv", _COLUMN_Y | {"model": "ar1"}),
    ("`--batch`", "rows", 10**6, "fit", "keyed-{}.csv", _COLUMN_Y | {"batch": "g"}),
    ("`--rounded`", "rows", 10**5, "fit", "keyed-{}.csv", _COLUMN_Y | {"rounded": 0.0001}),
    ("censored", "rows", 10**5, "fit", "censored-{}.csv", _COLUMN_Y),
    ("spec limits", "groups", 1000, "fit", "groups-{}.csv", {"by": "g", "lsl": 40, "usl": 160}),
    ("a suite", "benchmarks", 100, "compare", _SUITE_FILES, _GATE),
    ("a suite under `t`", "benchmarks", 30, "compare", _SUITE_FILES, _GATE | {"model": "t"}),
    ("HTML", "rows", 10**5, "fit", "keyed-{}.csv", _COLUMN_Y | {"format": "html"}),
    ("HTML", "groups", 100, "fit", "groups-{}.csv", {"by": "g", "format": "html"}),
    (
        "a pandas frame",
        "rows",
        10**5,
        "fit",
        "keyed-{}.csv",
        _COLUMN_Y | {"by": "g", "frame": True},
    ),
]

_CAPABILITY_PLAN = "plan --n 30 --mean 0 --sd 1 --lsl -4.5 --usl 4.5 --require"

OTHERS = [
    "summary tall-10.csv --log --coverage 0.99 --prob 'mu > 4'",
    "check tall-10.csv",
    "plan tall-10.csv --require 'mu > 100'",
    "plan tall-10.csv --usl 150 --require 'ppk > 1.33'",
    f"{_CAPABILITY_PLAN} 'ppk > 1.33'",
    f"{_CAPABILITY_PLAN} 'out_of_spec < 0.0001'",
    "plan groups-2.csv --by g --model normal --require 'difference > 0'",
    "compare groups-2.csv --by g",
    "run tall-10.csv --image-format svg",
    "run tall-10.csv --image-format pdf",
    "run tall-10.csv --draws 1000000",
    "summary tall-1e7.csv --log",
    "check tall-1e7.csv",
    "summary commas-1e7.csv",
    "summary utf16-1e7.csv",
    "summary tall-1e7.csv.gz",
    "summary offset-1e7.csv",
    "summary tall-1e7.parquet",
    "summary tall-1e5.xlsx",
    "summary groups-1e5.csv --by g --format csv",
    "summary groups-1e5.csv --by g --format json",
]

# Each case: a file, and how many copies of its rows are piped in. With 0, its path is passed.
MEMORY = [
    ("tall-1e7.csv", 1),
    ("tall-1e7.csv", 10),
    ("wide-1e7.csv", 10),
    ("tall-1e7.parquet", 0),
    ("tall-1e8.parquet", 0),
]
