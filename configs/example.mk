# From the top of the repository:  make -f configs/example.mk
BAYESNORM ?= bayesnorm
DATA ?= sample_data/newcomb.csv
OUT ?= out
GATE ?= sigma < 20
BENCHMARKS ?= sample_data/old.txt sample_data/new.txt

# A failed gate still writes its outputs. Without this line the next make would take them as done.
.DELETE_ON_ERROR:

# summary.json is written last, so it stands for the figures and the draws too.
$(OUT)/summary.json: $(DATA)
	$(BAYESNORM) run $< --out $(OUT) --require '$(GATE)'

# The target is a stamp file, not the comment, which Make would delete when the gate fails.
$(OUT)/benchmarks.passed: $(BENCHMARKS)
	mkdir -p $(OUT)
	$(BAYESNORM) compare $^ --log --model t --require 'ratio < 1.02' --undecided pass \
	  --format markdown > $(OUT)/comment.md
	touch $@
