# The eight schools of BDA3 section 5.5:  bayesnorm run -c configs/eight-schools.yaml
# The data are those of Rubin (1981), as printed in table 5.2.
data: ../sample_data/eight_schools.csv
out: ../out
column: effect
se: se
batch: school
tau_prior: uniform
