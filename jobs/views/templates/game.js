const markedLabel = ply => ply.label + (ply.mark ?? "");
const timeText = ply => (ply.seconds == null ? "" : `${+ply.seconds.toFixed(1)} s`);

// Return the table of both sides' figures, each with its meaning. One with no value is left out.
function estimates(game) {
  const colours = Object.keys(INKS), figures = colours.map(colour => new Map(game.sides[colour].figures));
  const names = [...figures[0].keys()].filter(name => figures.some(side => side.get(name) != null));
  const rows = names.map(name => element("tr", {},
    element("td", { className: "text" }, element("b", {}, name), " ", element("span", { className: "quiet" }, MEANINGS[name])),
    ...figures.map(side => cell(side.get(name)))));
  const caution = `Estimates are on the ${game.scale} scale. One game's are pulled towards the mean, and are no evidence of cheating.`;
  return [table("estimates", headings(["", ...Object.values(SIDE_NAMES)]), rows), list([caution, ...game.notes], "quiet notes")];
}

function gameHeading(game) {
  const link = game.link && element("a", { href: game.link, rel: "noreferrer" }, "Open the game on its site");
  return [element("h1", {}, element("bdi", {}, game.sides.white.name), " – ", element("bdi", {}, game.sides.black.name)),
    element("p", { className: "quiet facts" }, game.facts.join(" · "), link && " · ", link)];
}

// These belong to the game on show, and are released when another game replaces it.
let gameView, board;

// Fill the container with a game's page. It opens at `firstPly`, or else at the first telling move.
function showGame(container, game, firstPly) {
  const squares = element("div", { className: "board" }), caption = element("p", { className: "caption", ariaLive: "polite" });
  const chart = element("div", { className: "chart" }), moveList = element("div", { className: "moves" });
  const moves = game.plies.map((ply, at) => element("button", { className: "move", style: `--ink: ${MARK_INKS[ply.mark] ?? "initial"}`, onclick: () => choose(at + 1, true) },
    ply.mover === "white" || !at ? markedLabel(ply) : markedLabel(ply).split(" ")[1]));
  const marked = game.plies.flatMap((ply, at) => (ply.mark ? [at + 1] : []));
  const telling = marked.filter(number => game.plies[number - 1].mark === "!");
  const stops = telling.length ? telling : marked, stopName = telling.length ? "telling move" : "mistake";
  let chosen;

  function choose(number, takesFocus) {
    chosen = Math.max(0, Math.min(number ?? chosen, moves.length));
    const ply = game.plies[chosen - 1], move = moves[chosen - 1];
    board.set({ fen: ply?.placement ?? game.start, lastMove: ply && [ply.uci.slice(0, 2), ply.uci.slice(2, 4)] });
    caption.textContent = ply ? [markedLabel(ply), ply.evaluation, timeText(ply), ply.comment].filter(Boolean).join(" · ") : "The start";
    moves.forEach(each => {
      each.classList.toggle("chosen", each === move);
      each.tabIndex = each === (move ?? moves[0]) ? 0 : -1;
    });
    // Only the list scrolls, so the board stays where it is.
    moveList.scrollTop = move ? move.offsetTop - moveList.clientHeight / 2 : 0;
    if (takesFocus) (move ?? buttons[0]).focus({ preventScroll: true });
    gameView?.then(view => view.signal("chosen", moveAt(game, chosen)).runAsync());
  }

  // Each step has a name, a symbol, a key, and a function that gives the ply to go to.
  const steps = [
    ["Start", "|◀", "Home", () => 0],
    ["Previous move", "◀", "ArrowLeft", () => chosen - 1],
    ["Next move", "▶", "ArrowRight", () => chosen + 1],
    ["End", "▶|", "End", () => moves.length],
    ...(stops.length ? [
      [`Previous ${stopName}`, `◀ ${telling.length ? "!" : "?"}`, "p", () => stops.findLast(number => number < chosen)],
      [`Next ${stopName}`, `${telling.length ? "!" : "?"} ▶`, "n", () => stops.find(number => number > chosen)],
    ] : []),
  ];
  const button = (name, symbol, key, onclick) => element("button", { ariaLabel: name, title: `${name} (${key})`, onclick }, symbol);
  const buttons = steps.map(([name, symbol, key, target]) => button(name, symbol, key, () => choose(target())));
  buttons.push(button("Flip the board", "Flip", "f", () => board.toggleOrientation()));

  gameView?.then(view => view.finalize());
  board?.destroy();
  moveList.append(...moves);
  const keys = `The keys ←, →, Home and End step through the moves, and F flips the board.${stops.length ? ` N and P go to the next and previous ${stopName}.` : ""}`;
  container.replaceChildren(...gameHeading(game), element("div", { className: "game" },
    element("div", { className: "pinned" }, squares, element("div", { className: "steps unprinted" }, ...buttons), caption),
    element("div", { className: "beside" }, moveList, chart, ...estimates(game), element("p", { className: "quiet unprinted" }, keys))));
  board = Chessground(squares, { viewOnly: true, orientation: game.viewpoint, animation: { enabled: false }, drawable: { enabled: false } });
  onbeforeprint = () => squares.style.setProperty("--pixels", parseFloat(squares.querySelector("cg-container").style.width));
  const spec = gameChart(game, chart.clientWidth);
  gameView = spec && drawChart(chart, spec, row => row.ply && choose(row.ply, true));
  document.onkeydown = event => {
    if (event.altKey || event.ctrlKey || event.metaKey || !container.offsetParent) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key, step = steps.find(each => each[2] === key);
    if (key === "f") board.toggleOrientation();
    if (!step) return;
    event.preventDefault();
    choose(step[3](), true);
  };
  choose(firstPly ?? telling[0] ?? 0);
}
