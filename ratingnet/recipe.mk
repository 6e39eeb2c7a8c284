# How the shipped models are made: `make models`. Run it again to continue after a stop.

GAMES ?= ../shared/games
WORK ?= build/models
PLYSCORE ?= .venv/bin/plyscore
# The searches at `standard` took Stockfish 17.1, and those at `quick` took 15.1.
NEW_STOCKFISH ?= stockfish
OLD_STOCKFISH ?= stockfish

POOLS := lichess chesscom fide
LICHESS_FILES := random-clocked random-2024 analysed-clocked rapid-analysed slow-clocked \
	accounts-clocked one-account-clocked older-unclocked
SCORE := $(PLYSCORE) score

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

# Samples with our own searches teach the networks what agreeing with the engine means, and give
# the references for honest play. They reach rare ratings and long time controls.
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
games: $(SCORED:=.done)

# The models. Maia's views are kept in one cache, which the later steps use again.
TRAIN := $(PLYSCORE) train $(SCORED) --prior chesscom=1000,400 --prior fide=2150,300 \
	--reference $(GAMES)/train/random-clocked.pgn.zst --reference $(GAMES)/train/random-2024.pgn.zst
WITH_MAIA := --maia-games 44000 --maia-cache $(WORK)/maia

$(WORK)/large.done: $(SCORED:=.done)
	$(TRAIN) --model large $(WITH_MAIA) --epochs 7 --out $(basename $@)
	touch $@

# This step needs no teacher, so it can run beside the one above.
$(WORK)/untaught.done: $(SCORED:=.done)
	$(TRAIN) --model default --epochs 4 --out $(basename $@)
	touch $@

$(WORK)/default.done: $(WORK)/untaught.done $(WORK)/large.done
	$(TRAIN) --start $(WORK)/untaught/model.safetensors --teacher $(WORK)/large/model.safetensors \
		$(WITH_MAIA) --epochs 5 --seed 1 --out $(basename $@)
	touch $@
