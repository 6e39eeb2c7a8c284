const INKS = { white: "#d97706", black: "#1d4ed8" };
const SIDE_NAMES = { white: "White", black: "Black" };
const MOST_PAWNS = 8;

function drawBoard(board, placement, uci, viewpoint) {
  const symbols = [...placement.replaceAll("/", "").replace(/\d/g, count => " ".repeat(count))];
  const squares = symbols.map((symbol, at) => {
    const name = "abcdefgh"[at % 8] + (8 - (at >> 3));
    const square = element("div", { className: (at + (at >> 3)) % 2 ? "dark" : "light", title: name });
    square.classList.toggle("moved", [uci.slice(0, 2), uci.slice(2, 4)].includes(name));
    if (PIECES[symbol]) {
      square.append(element("img", { alt: symbol, src: `data:image/svg+xml,${encodeURIComponent(PIECES[symbol])}` }));
    }
    return square;
  });
  board.replaceChildren(...(viewpoint === "white" ? squares : squares.reverse()));
}

// Return White's lead in pawns. It is capped, so that a won game does not flatten the rest.
function pawns(ply) {
  if (ply.mate != null) return MOST_PAWNS * Math.sign(ply.mate || (ply.mover === "white" ? 1 : -1));
  return ply.centipawns == null ? null : Math.max(-MOST_PAWNS, Math.min(MOST_PAWNS, ply.centipawns / 100));
}

// `path` names the side's list of ratings. Only the ratings from both sides' moves have a band.
function ratingLayers(game, x, path, title, isFirst) {
  const ratings = [], elos = [], key = [];
  for (const [colour, ink] of Object.entries(INKS)) {
    const side = game.sides[colour], series = SIDE_NAMES[colour], band = path === "trajectory" ? side.band : null;
    ratings.push(...side[path].map((rating, at) =>
      ({ series, ink, ply: at + 1, rating, low: band && rating - band[at], high: band && rating + band[at] })));
    key.push({ series, ink, dash: [1, 0] });
    if (side.elo) {
      elos.push({ series: `${series}'s Elo`, rating: side.elo });
      key.push({ series: `${series}'s Elo`, ink, dash: [2, 3] });
    }
  }
  const bySeries = property => ({ field: "series",
    scale: { domain: key.map(entry => entry.series), range: key.map(entry => entry[property]) },
    legend: { title: null, orient: "top", offset: 8, symbolType: "stroke", symbolSize: 400, symbolStrokeWidth: 2 } });
  const y = field => numeric(field, { title: [title, `${game.scale} scale`], scale: { zero: false, nice: false, padding: 8 }, axis: { format: "d", tickCount: 5 } });
  const stroke = bySeries("ink"), strokeDash = bySeries("dash");
  // The two sides often overlap, so a click on the legend singles one out.
  const picking = { name: "picked", select: { type: "point", fields: ["series"] }, bind: "legend" };
  const opacity = { condition: { param: "picked", value: 1 }, value: 0.15 };
  return [
    ratings[0].low != null && { data: { values: ratings }, mark: { type: "area", fillOpacity: 0.12 },
      encoding: { x, y: y("low"), y2: { field: "high" }, color: { field: "ink", scale: null }, detail: { field: "series" }, opacity } },
    // The legend reacts to clicks only if the first layer that uses it has the selection.
    { data: { values: ratings }, params: isFirst ? [picking] : [], mark: "line", encoding: { x, y: y("rating"), stroke, strokeDash, opacity } },
    elos.length && { data: { values: elos }, mark: "rule", encoding: { y: y("rating"), stroke, strokeDash, opacity } },
  ].filter(Boolean);
}

const leadLayers = (game, x) => [{
  mark: { type: "area", color: "#47525e", fillOpacity: 0.5, line: { color: "#47525e" } },
  encoding: { x, y: numeric("pawns", { title: "White's lead", stack: null, axis: { tickCount: 4 } }) },
}];

const secondsLayers = (game, x) => [{
  mark: { type: "bar", width: { expr: "0.8 * (scale('x', 1) - scale('x', 0))" } },
  encoding: { x, y: numeric("seconds", { title: "Seconds", stack: null, axis: { tickCount: 4 } }), color: { field: "ink", scale: null } },
}];

// Return a chart with a panel for each kind of data that the game has, or null if it has none.
function gameChart(game) {
  const { white, black } = game.sides;
  const hasOwn = Boolean(white.own_trajectory?.length), ratings = (...how) => (game, x) => ratingLayers(game, x, ...how);
  const panels = [
    hasOwn && { layers: ratings("own_trajectory", "From own moves", true), share: 2, hover: ["white", "black"] },
    white.trajectory?.length && { layers: ratings("trajectory", "From both, 80% band", !hasOwn), share: hasOwn ? 1.5 : 2,
      hover: hasOwn ? [] : ["white", "black"] },
    game.plies.some(ply => ply.evaluation) && { layers: leadLayers, share: 1, hover: ["evaluation"] },
    game.plies.some(ply => ply.seconds != null) && { layers: secondsLayers, share: 1, hover: ["time"] },
  ].filter(Boolean);
  if (!panels.length) return null;

  const shown = (side, at) => fixed((side.own_trajectory ?? side.trajectory)?.[at]);
  const rows = game.plies.map((ply, at) => ({ ply: at + 1, from: at + 0.5, to: at + 1.5, move: ply.label + ply.mark,
    white: shown(white, at), black: shown(black, at), evaluation: ply.evaluation, pawns: pawns(ply),
    seconds: ply.seconds, time: ply.seconds == null ? "" : `${+ply.seconds.toFixed(1)} s`, ink: INKS[ply.mover] }));
  const tooltip = ["move", "ply", ...panels.flatMap(panel => panel.hover)]
    .map(field => ({ field, title: field[0].toUpperCase() + field.slice(1) }));
  const shares = panels.reduce((sum, panel) => sum + panel.share, 0);
  const vconcat = panels.map((panel, at) => {
    const isLast = at === panels.length - 1;
    const x = numeric("ply", { scale: { domain: [0, rows.length + 1], nice: false, padding: 0 },
      axis: { title: isLast ? "Ply" : null, labels: isLast, ticks: isLast, domain: isLast, format: "d", tickCount: Math.min(8, rows.length) } });
    const cursor = once({ type: "rule", color: "#1c2229" }, { x: { datum: { expr: "chosen" }, type: "quantitative" } });
    // A clear column over each ply takes the clicks and hovers, so the pointer need not hit a line.
    const columns = { mark: { type: "rect", fill: "transparent", cursor: "pointer" },
      encoding: { x: { ...x, field: "from" }, x2: { field: "to" }, tooltip } };
    return { width: 590, height: ((hasOwn ? 440 : 370) * panel.share) / shares,
      layer: [...panel.layers(game, x), { name: `cursor${at}`, ...cursor }, columns] };
  });
  return { data: { values: rows }, params: [{ name: "chosen", value: rows.length }], vconcat, spacing: 14,
    config: { axisY: { minExtent: 38 } }, resolve: { scale: { x: "shared" } } };
}

function estimates(game) {
  const rows = Object.keys(INKS).map(colour => [colour, game.sides[colour]]).map(([colour, side]) => element("tr", {},
    cell(SIDE_NAMES[colour], "text"), cell(side.name ?? "?", "text"), cell(side.elo), cell(fixed(side.rating)),
    cell(side.rating_low == null ? "" : `${fixed(side.rating_low)} to ${fixed(side.rating_high)}`), cell(fixed(side.own_rating)),
    cell(side.strength == null ? "" : `${side.strength} ± ${side.strength_se}`), cell(game.scale, "text"), cell(fixed(side.accuracy))));
  return element("table", {}, headings(["", "Player", "Elo", "Network", "80% interval", "Own moves", "Strength", "Scale", "Accuracy"], ["Player", "Scale"]), ...rows);
}

function describe(ply) {
  const choice = !ply.best ? null : ply.label.endsWith(` ${ply.best}`) ? "the engine's move" : `the engine prefers ${ply.best}`;
  return [ply.label + ply.mark, ply.evaluation, choice, ply.seconds == null ? null : `${+ply.seconds.toFixed(1)} s`]
    .filter(Boolean).join(" · ");
}

// This is the promised view of the game on show. It is released when another game replaces it.
let gameView;

// Fill the container with a game's page. The side named by `viewpoint` is at the bottom of the board.
function showGame(container, game, viewpoint) {
  const board = element("div", { className: "board" }), caption = element("p", { className: "caption" });
  const chart = element("div", { className: "chart" });
  const moves = game.plies.map((ply, at) => element("button",
    { className: `move ${ply.mark && "marked"}`, onclick: () => choose(at + 1) },
    (ply.mover === "white" || !at ? ply.label : ply.label.split(" ")[1]) + ply.mark));
  let chosen;

  function choose(number) {
    chosen = Math.max(0, Math.min(number, moves.length));
    const ply = game.plies[chosen - 1];
    drawBoard(board, ply?.placement ?? game.start, ply?.uci ?? "", viewpoint);
    caption.textContent = ply ? describe(ply) : "The start";
    moves.forEach((move, at) => move.classList.toggle("chosen", at === chosen - 1));
    gameView?.then(view => view.signal("chosen", chosen).runAsync());
  }

  gameView?.then(view => view.finalize());
  container.replaceChildren(
    element("h1", {}, `${game.sides.white.name ?? "?"} – ${game.sides.black.name ?? "?"}`),
    element("p", { className: "quiet" }, [game.result, game.date, game.timeControl, game.id].filter(Boolean).join(" · ")),
    estimates(game),
    element("div", { className: "game" }, element("div", {}, board, caption), chart),
    element("p", { className: "moves" }, ...moves),
    element("p", { className: "quiet" }, "Click a move or the chart, or use the arrow keys. One game's estimates are " +
      "pulled towards the mean, and are no evidence of cheating."));
  const spec = gameChart(game);
  gameView = spec && drawChart(chart, spec, row => row.ply && choose(row.ply));
  document.onkeydown = event => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && !event.altKey && container.offsetParent) choose(chosen + step);
  };
  choose(moves.length);
}
