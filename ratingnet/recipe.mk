# How the shipped models are made: `make models`. Run it again to continue after a stop.

GAMES ?= ../shared/games
WORK ?= build/models
PUZZLES ?= ../shared/puzzles
PLYSCORE ?= .venv/bin/plyscore
PYTHON ?= .venv/bin/python
# For the shipped models, these were Stockfish 17.1 and 15.1.
NEW_STOCKFISH ?= /usr/games/stockfish
OLD_STOCKFISH ?= /usr/games/stockfish

POOLS := lichess chesscom fide
LICHESS_FILES := random-clocked random-2024 analysed-clocked rapid-analysed slow-clocked \
	accounts-clocked one-account-clocked older-unclocked
SCORE := $(PLYSCORE) score

.PHONY: models papers puzzles
.DEFAULT_GOAL := models
.SECONDARY:

# A step is done once its mark exists, since a folder is there from the step's start.
$(WORK)/lichess.done:
	$(SCORE) $(LICHESS_FILES:%=$(GAMES)/train/%.pgn.zst) --pool lichess --engine embedded --out $(basename $@)
	touch $@

$(WORK)/chesscom.done:
	$(SCORE) $(GAMES)/chesscom/train/accounts.pgn.zst --pool chesscom --engine embedded --out $(basename $@)
	touch $@

$(WORK)/titled.done:
	$(SCORE) $(GAMES)/chesscom/train/titled.pgn.zst --sample 0.3 --pool chesscom --engine embedded --out $(basename $@)
	touch $@

# These files state no time control, so each game is given its class's usual one.
$(WORK)/fide-rapid.pgn: CONTROL := 900+10
$(WORK)/fide-blitz.pgn: CONTROL := 180+2
$(WORK)/fide-%.pgn:
	mkdir -p $(WORK)
	zstd -dc $(GAMES)/fide/train/$*.pgn.zst | sed '/^\[TimeControl /d; /^\[Event /a [TimeControl "$(CONTROL)"]' > $@

$(WORK)/fide.done: $(WORK)/fide-rapid.pgn $(WORK)/fide-blitz.pgn
	$(SCORE) $(GAMES)/fide/train/classical.pgn.zst $^ --pool fide --engine embedded --out $(basename $@)
	touch $@

# These samples reach rare ratings and long time controls. With our own searches, they teach the
# networks what the engine's move says.
lichess_SAMPLE := $(patsubst %,$(GAMES)/train/%.pgn.zst,random-clocked random-2024 analysed-clocked slow-clocked accounts-clocked) \
	--sample 0.036
chesscom_SAMPLE := $(WORK)/chesscom $(WORK)/titled --sample 0.013
fide_SAMPLE := $(WORK)/fide --sample 0.011

$(WORK)/%-standard.done: $(WORK)/chesscom.done $(WORK)/titled.done $(WORK)/fide.done
	$(SCORE) $($*_SAMPLE) --seed 1 --pool $* --engine standard --stockfish $(NEW_STOCKFISH) --out $(basename $@)
	touch $@

$(WORK)/%-quick.done: $(WORK)/chesscom.done $(WORK)/titled.done $(WORK)/fide.done
	$(SCORE) $($*_SAMPLE) --seed 2 --pool $* --engine quick --stockfish $(OLD_STOCKFISH) --out $(basename $@)
	touch $@

SCORED := $(addprefix $(WORK)/,$(POOLS) titled $(POOLS:=-standard) $(POOLS:=-quick))

# The models. Maia's views are kept in one cache, which the later steps use again.
UNSELECTED := --reference $(GAMES)/train/random-clocked.pgn.zst --reference $(GAMES)/train/random-2024.pgn.zst
TRAIN := $(PLYSCORE) train $(SCORED) --prior chesscom=1000,400 --prior fide=2150,300 $(UNSELECTED)
WITH_MAIA := --maia-games 44000 --maia-cache $(WORK)/maia

$(WORK)/teacher.done: $(SCORED:=.done)
	$(TRAIN) --model large $(WITH_MAIA) --epochs 7 --out $(basename $@)
	touch $@

# This step needs no teacher, so it can run beside the one above.
$(WORK)/untaught.done: $(SCORED:=.done)
	$(TRAIN) --model default --epochs 4 --out $(basename $@)
	touch $@

$(WORK)/default.done: $(WORK)/untaught.done $(WORK)/teacher.done
	$(TRAIN) --start $(WORK)/untaught/model.safetensors --teacher $(WORK)/teacher/model.safetensors \
		$(WITH_MAIA) --epochs 4 --seed 1 --out $(basename $@)
	touch $@

# The shipped large model goes on from the teacher, once Maia has read more of the games.
$(WORK)/large.done: $(WORK)/teacher.done
	$(TRAIN) --start $(WORK)/teacher/model.safetensors --maia-games 100000 --maia-cache $(WORK)/maia \
		--epochs 4 --seed 2 --out $(basename $@)
	touch $@

# A sweep of games with no engine scores needs references that were fitted with the games' model.
lichess_FOR_default := $(WORK)/lichess --sample 0.4
chesscom_FOR_default := $(WORK)/chesscom $(WORK)/titled --sample 0.5
fide_FOR_default := $(WORK)/fide --sample 0.5
lichess_FOR_large := $(lichess_SAMPLE)
chesscom_FOR_large := $(chesscom_SAMPLE)
fide_FOR_large := $(fide_SAMPLE)

define reference
$(WORK)/$(1)-reference-$(2).done: $(WORK)/$(2).done
	$(SCORE) $($(1)_FOR_$(2)) --seed 3 --pool $(1) --engine off --model $(WORK)/$(2)/model.safetensors \
		--out $(WORK)/$(1)-by-$(2)
	$(PLYSCORE) calibrate $(WORK)/$(1)-by-$(2) --method reference --out $$(basename $$@)
	touch $$@
endef
$(foreach model,large default,$(foreach pool,$(POOLS),$(eval $(call reference,$(pool),$(model)))))

REFERENCES := $(POOLS:%=$(WORK)/%-reference-large) $(POOLS:%=$(WORK)/%-reference-default)

models: $(REFERENCES:=.done)
	cp $(WORK)/large/model.safetensors ratingnet/weights/large.safetensors
	cp $(WORK)/default/model.safetensors ratingnet/weights/default.safetensors
	$(PYTHON) -m tests.bench.add_references $(REFERENCES)
	$(PYTHON) -m tests.bench.player_errors_fit

# The paper's network first learns from the starts of games, which is cheaper. Its teacher is the
# shipped default model, which is better than the large one on games that Maia has not read.
TEACH := $(PLYSCORE) train $(WORK)/lichess $(WORK)/chesscom --teacher default $(UNSELECTED)

$(WORK)/paper-taught.done: $(WORK)/lichess.done $(WORK)/chesscom.done
	$(TEACH) --model paper --epochs 4 --out $(basename $@)
	touch $@

# Both of the paper's models then go on from there, with longer games.
$(WORK)/%-finished.done: $(WORK)/paper-taught.done
	$(TEACH) --model $* --start $(basename $<)/model.safetensors --epochs 0.8 --plies 120 \
		--learning-rate 1.5e-3 --seed 1 --out $(basename $@)
	touch $@

# This step hardly moves the weights. It fits the intervals again, with more games that have clocks.
$(WORK)/paper-calibrated.done: $(WORK)/paper-finished.done
	$(TEACH) --reference $(GAMES)/train/analysed-clocked.pgn.zst --start $(basename $<)/model.safetensors \
		--epochs 0.01 --plies 120 --learning-rate 1e-6 --out $(basename $@)
	touch $@

papers: $(WORK)/paper-calibrated.done $(WORK)/paper-noclock-finished.done
	cp $(WORK)/paper-calibrated/model.safetensors ratingnet/weights/paper.safetensors
	cp $(WORK)/paper-noclock-finished/model.safetensors ratingnet/weights/paper-noclock.safetensors

puzzles:
	$(PLYSCORE) train $(PUZZLES)/train.csv $(PUZZLES)/train-theme-biased.csv --reference $(PUZZLES)/train.csv \
		--model puzzles --out $(WORK)/puzzles
	cp $(WORK)/puzzles/model.safetensors ratingnet/weights/puzzles.safetensors
