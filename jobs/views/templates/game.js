// The view of one game: its board, moves, chart and estimates.

function gameHeading(game) {
  const names = [element("bdi", {}, game.sides.white.name), " – ", element("bdi", {}, game.sides.black.name)];
  const facts = element("p", { className: "quiet facts" }, game.facts.join(" · "));
  if (game.link) facts.append(" · ", element("a", { href: game.link, rel: "noreferrer" }, "Open the game on its site"));
  return [element("h1", {}, ...names), facts];
}

// Return the table of both sides' figures, each with its meaning. One with no value is left out.
function estimatesTable(game) {
  const [white, black] = COLOURS.map(colour => new Map(game.sides[colour].figures));
  const names = [...white.keys()].filter(name => white.get(name) != null || black.get(name) != null);
  // A rating's range goes on a line of its own, which keeps the columns narrow.
  const valueCell = value => cell(`${value ?? ""}`.replace(" ", "\n"));
  const row = name => element("tr", {},
    cell(element("b", {}, name), "text"),
    valueCell(white.get(name)),
    valueCell(black.get(name)),
    cell(MEANINGS[name], "text quiet meaning"));
  return table("estimates explained", headings(["", "White", "Black", ""]), names.map(row));
}

function gameNotes(game) {
  const caution = `Estimates are on the ${game.scale} scale. One game's are pulled towards the mean, and are no evidence of cheating.`;
  return list([caution, ...game.notes], "quiet notes");
}

function nameplate(game, colour) {
  const { name, elo } = game.sides[colour];
  return element("p", { className: `nameplate ${colour}`, title: `${SIDE_NAMES[colour]}: ${name}` },
    element("bdi", {}, name),
    elo ? element("span", { className: "quiet" }, `(${elo})`) : null);
}

// Return the marked plies that the keys P and N jump between, with their name and sign.
// They are the telling moves if the game has any, and otherwise the mistakes.
function stopsOf(game) {
  const numbersOf = isWanted => game.plies.flatMap((ply, at) => (isWanted(ply) ? [at + 1] : []));
  const telling = numbersOf(ply => ply.mark === "!");
  if (telling.length) return { plies: telling, name: "telling move", sign: "!" };
  return { plies: numbersOf(ply => ply.mark), name: "mistake", sign: "?" };
}

class GameView {
  // Fill the container. Plies are counted from 1, and `chosen` is 0 at the start of the game.
  constructor(container, game) {
    this.container = container;
    this.game = game;
    this.chosen = 0;
    this.stops = stopsOf(game);
    this.controls = this.makeControls();
    this.buttons = this.controls.map(({ name, symbol, key, action }) =>
      element("button", { ariaLabel: name, title: `${name} (${key})`, onclick: () => action(false) }, symbol));
    this.moves = game.plies.map((ply, at) => this.moveButton(ply, at + 1));
    this.moveList = element("div", { className: "moves" }, ...this.moves);
    this.caption = element("p", { className: "caption", ariaLive: "polite" });
    this.squares = element("div", { className: "board" });
    this.plates = { white: nameplate(game, "white"), black: nameplate(game, "black") };

    const chart = element("div", { className: "chart" });
    const steps = element("div", { className: "steps unprinted" }, ...this.buttons);
    this.pinned = element("div", { className: "pinned" }, this.squares, steps, this.caption);
    const beside = element("div", { className: "beside" }, this.moveList, chart);
    const play = element("div", { className: "play" }, this.pinned, beside);
    const below = element("div", { className: "below" }, estimatesTable(game), gameNotes(game), this.keysHint());
    container.replaceChildren(...gameHeading(game), element("div", { className: "game" }, play, below));

    // The board and the chart take their sizes from the page, so they are drawn last.
    this.board = Chessground(this.squares, {
      viewOnly: true,
      orientation: game.viewpoint,
      animation: { enabled: false },
      drawable: { enabled: false },
    });
    this.placeNames();
    const spec = gameChart(game, chart.clientWidth);
    this.chart = spec && drawChart(chart, spec, row => row.ply && this.choose(row.ply, true));
  }

  // Each control has a button and a key. Its action is told whether the chosen move takes the focus.
  makeControls() {
    const step = (name, symbol, key, target) => ({ name, symbol, key, action: takesFocus => this.choose(target(), takesFocus) });
    const controls = [
      step("Start", "|◀", "Home", () => 0),
      step("Previous move", "◀", "ArrowLeft", () => this.chosen - 1),
      step("Next move", "▶", "ArrowRight", () => this.chosen + 1),
      step("End", "▶|", "End", () => this.game.plies.length),
    ];
    const { plies, name, sign } = this.stops;
    if (plies.length) {
      controls.push(
        step(`Previous ${name}`, `◀ ${sign}`, "p", () => plies.findLast(ply => ply < this.chosen) ?? this.chosen),
        step(`Next ${name}`, `${sign} ▶`, "n", () => plies.find(ply => ply > this.chosen) ?? this.chosen),
      );
    }
    controls.push({ name: "Flip the board", symbol: "Flip", key: "f", action: () => this.flip() });
    return controls;
  }

  keysHint() {
    let text = "The keys ←, →, Home and End step through the moves, and F flips the board.";
    if (this.stops.plies.length) text += ` N and P go to the next and previous ${this.stops.name}.`;
    return element("p", { className: "quiet unprinted" }, text);
  }

  moveButton(ply, number) {
    const label = markedLabel(ply);
    const showsNumber = ply.mover === "white" || number === 1;
    const style = `--ink: ${MARK_INKS[ply.mark] ?? "initial"}`;
    const onclick = () => this.choose(number, true);
    return element("button", { className: "move", style, onclick }, showsNumber ? label : label.split(" ")[1]);
  }

  // Put each player's name at their own edge of the board.
  placeNames() {
    const bottom = this.board.state.orientation;
    const top = COLOURS.find(colour => colour !== bottom);
    this.squares.before(this.plates[top]);
    this.squares.after(this.plates[bottom]);
  }

  flip() {
    this.board.toggleOrientation();
    this.placeNames();
  }

  choose(number, takesFocus = false) {
    this.chosen = Math.max(0, Math.min(number, this.moves.length));
    const ply = this.game.plies[this.chosen - 1];
    if (ply) {
      this.board.set({ fen: ply.placement, lastMove: [ply.uci.slice(0, 2), ply.uci.slice(2, 4)] });
      this.caption.textContent = [markedLabel(ply), ply.evaluation, timeText(ply), ply.comment].filter(Boolean).join(" · ");
    } else {
      this.board.set({ fen: this.game.start, lastMove: undefined });
      this.caption.textContent = "The start";
    }
    this.highlight(this.moves[this.chosen - 1], takesFocus);
    this.chart?.then(view => view.signal("chosen", moveAt(this.game, this.chosen)).runAsync());
  }

  // `move` is the chosen move's button. There is none at the start of the game.
  highlight(move, takesFocus) {
    const reachedByTab = move ?? this.moves[0];
    for (const each of this.moves) {
      each.classList.toggle("chosen", each === move);
      each.tabIndex = each === reachedByTab ? 0 : -1;
    }
    // Only the list scrolls, so the board stays where it is.
    this.moveList.scrollTop = move ? move.offsetTop - this.moveList.clientHeight / 2 : 0;
    if (takesFocus) (move ?? this.buttons[0]).focus({ preventScroll: true });
  }

  onKey(event) {
    const isHidden = !this.container.offsetParent;
    if (isHidden || event.altKey || event.ctrlKey || event.metaKey) return;
    const control = this.controls.find(each => each.key.toLowerCase() === event.key.toLowerCase());
    if (!control) return;
    event.preventDefault();
    control.action(true);
    // On a narrow screen, the board has made way for the estimates.
    this.pinned.scrollIntoView({ block: "nearest" });
  }

  // The style sheet scales the printed board from its size on the screen.
  onPrint() {
    const pixels = parseFloat(this.squares.querySelector("cg-container").style.width);
    this.squares.style.setProperty("--pixels", pixels);
  }

  release() {
    this.chart?.then(view => view.finalize());
    this.board.destroy();
  }
}

let onShow;
addEventListener("keydown", event => onShow?.onKey(event));
addEventListener("beforeprint", () => onShow?.onPrint());

// Fill the container with a game's page. It opens at `firstPly`, or else at the first telling move.
function showGame(container, game, firstPly) {
  onShow?.release();
  onShow = new GameView(container, game);
  const firstTelling = game.plies.findIndex(ply => ply.mark === "!") + 1;
  onShow.choose(firstPly ?? firstTelling);
}
