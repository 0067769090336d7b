# The textbook demo, on its own axis ranges:  bayesnorm run -c configs/bda3.yaml
data: ../sample_data/demo.csv
out: ../out
draws: 1000
seed: 0
figures:
  mu_limits: [90, 150]
  sigma_limits: [10, 60]
  y_new_limits: [50, 185]
