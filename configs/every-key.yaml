# Every key, at its default unless a value is needed to show it. Keys that are commented out
# cannot be combined with the rest. A flag beats a key; a command ignores keys it does not take.

data: ../sample_data/newcomb.csv  # paths are relative to this file; `compare` takes a list
out: ../out
format: text
# quantity: [cv]
level: 0.95
# title: Part 4711, 7 January
quiet: false

# Reading. What is left out is worked out from the file.
column: time
all_columns: false
same_unit: false
# by: [site, year]
where: ["time < 100"]
left_censored: [none]
right_censored: [none]
detection_limit: null
skip: 0
skip_footer: 0
header: true
delimiter: comma
decimal: point
encoding: utf-8
na: [-999]
# sheet: Results
stats: false

# In place of data and the reading keys:
# n: 66
# mean: 26.2
# sd: 10.8

log: false
model: normal  # or t or ar1; naming one turns the safeguards of the default off
# df: 4
# batch: day
# se: uncertainty
tau_prior: jeffreys
# rounded: 1
prior:
  mu0: 30
  kappa0: 1
  nu0: 1
  sigma0: 10
# prior_from: earlier/summary.json
allow_repeated_data: false

prob: ["mu > 25", "20 < y_new < 30"]
require: ["sigma < 20"]
undecided: fail
coverage: 0.99
# lsl: 0  # a number, or the name of a column
# usl: 60
# zero_boundary: true  # a lower limit of 0 is only the least possible value

# For `compare`:
# baseline: control
# within: benchmark
# paired: false               # false declares the columns of one table independent
# pair_by: subject
equal_variance: false

# For `plan`:
# margin: 0.5
assurance: 0.8
# additional_n: 20

draws: 1000
seed: 0
figure: [joint, factored, mixture, predictive, prior]
image_format: png
dpi: 150
figures:
  mu_limits: [20, 32]
  sigma_limits: [7, 15]
  y_new_limits: [-15, 70]
  label: passage time  # stands for the column's name in the axis titles
  mu_label: mean passage time (ns above 24,800)  # or set a whole title
  sigma_label: sd (ns)
  y_new_label: next measurement
  width: 8  # inches
  height: 6
  # title: The speed of light
  font_size: 11
  caption: true
  math: false  # true makes the title and labels mathtext, such as $\mu$
