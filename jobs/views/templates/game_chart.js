const INKS = { white: "#d97706", black: "#1d4ed8" };
const SIDE_NAMES = { white: "White", black: "Black" };
const MARK_INKS = { "!": "#15781b", "?!": "#2b7fb0", "?": "#c26f00", "??": "#b42318" };

// Return where a ply is on the axis of move numbers. Black's move is half a step after White's.
const moveAt = (game, ply) => game.firstMove + (ply - 1) / 2;

// `path` names the side's list of ratings. Only the ratings from both sides' moves have a band.
function ratingLayers(game, x, path, title, isFirst) {
  const ratings = [], elos = [], key = [];
  for (const [colour, ink] of Object.entries(INKS)) {
    const side = game.sides[colour], series = SIDE_NAMES[colour], band = path === "trajectory" ? side.band : null;
    ratings.push(...side[path].map((rating, at) =>
      ({ series, ink, number: moveAt(game, at + 1), rating, low: band && rating - band[at], high: band && rating + band[at] })));
    key.push({ series, ink, dash: [1, 0] });
    if (side.elo) {
      elos.push({ series: `${series}'s Elo`, rating: side.elo });
      key.push({ series: `${series}'s Elo`, ink, dash: [2, 3] });
    }
  }
  const bySeries = property => ({ field: "series",
    scale: { domain: key.map(entry => entry.series), range: key.map(entry => entry[property]) },
    legend: { title: null, orient: "top", offset: 8, symbolType: "stroke", symbolSize: 200, symbolStrokeWidth: 2, columnPadding: 6 } });
  const y = field => numeric(field, { title, scale: { zero: false, nice: false, padding: 8 }, axis: { format: "d", tickCount: 5 } });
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

function leadLayers(game, x) {
  const y = numeric("pawns", { title: "White's lead", stack: null, scale: { padding: 14, nice: false }, axis: { tickCount: 4 } });
  const marked = { transform: [{ filter: "datum.sign" }], encoding: { x, y, color: { field: "markInk", scale: null } } };
  return [
    { mark: { type: "area", color: "#47525e", fillOpacity: 0.35, line: { color: "#47525e" } }, encoding: { x, y } },
    { name: "marked", ...marked, mark: { type: "circle", size: 55, opacity: 1 } },
    { ...marked, mark: { type: "text", dy: -10, fontWeight: "bold" }, encoding: { ...marked.encoding, text: { field: "sign" } } },
  ];
}

const secondsLayers = (game, x) => [{
  mark: { type: "bar", width: { expr: "0.4 * (scale('x', 1) - scale('x', 0))" } },
  encoding: { x, y: numeric("seconds", { title: "Seconds", stack: null, axis: { tickCount: 4 } }), color: { field: "ink", scale: null } },
}];

// Return a chart with a panel for each kind of data that the game has, or null if it has none.
function gameChart(game, width) {
  const { white, black } = game.sides;
  const hasOwn = Boolean(white.own_trajectory?.length), ratings = (...how) => (game, x) => ratingLayers(game, x, ...how);
  const panels = [
    hasOwn && { layers: ratings("own_trajectory", "Own rating", true), height: 105, hover: ["white", "black"] },
    white.trajectory?.length && { layers: ratings("trajectory", "Rating (80%)", !hasOwn), height: 105, hover: hasOwn ? [] : ["white", "black"] },
    game.plies.some(ply => ply.evaluation) && { layers: leadLayers, height: 105, hover: ["evaluation"] },
    game.plies.some(ply => ply.seconds != null) && { layers: secondsLayers, height: 60, hover: ["time"] },
  ].filter(Boolean);
  if (!panels.length) return null;

  const shown = (side, at) => fixed((side.own_trajectory ?? side.trajectory)?.[at]);
  const rows = game.plies.map((ply, at) => ({ ply: at + 1, number: moveAt(game, at + 1), from: moveAt(game, at + 0.5), to: moveAt(game, at + 1.5),
    move: markedLabel(ply), sign: ply.mark, markInk: MARK_INKS[ply.mark], white: shown(white, at), black: shown(black, at),
    evaluation: ply.evaluation ?? "", pawns: ply.pawns, seconds: ply.seconds, time: timeText(ply), ink: INKS[ply.mover] }));
  const tooltip = ["move", ...panels.flatMap(panel => panel.hover)].map(field => ({ field, title: field[0].toUpperCase() + field.slice(1) }));
  const vconcat = panels.map((panel, at) => {
    const isLast = at === panels.length - 1;
    const x = numeric("number", { scale: { domain: [moveAt(game, 0), moveAt(game, rows.length + 1)], nice: false, padding: 0, zero: false },
      axis: { title: isLast ? "Move" : null, labels: isLast, ticks: isLast, domain: isLast, format: "d", tickMinStep: 1, tickCount: 8 } });
    const cursor = once({ type: "rule", color: "#1c2229" }, { x: { datum: { expr: "chosen" }, type: "quantitative" } });
    // A clear column over each ply takes the clicks and hovers, so the pointer need not hit a line.
    const columns = { mark: { type: "rect", fill: "transparent", cursor: "pointer" },
      encoding: { x: { ...x, field: "from" }, x2: { field: "to" }, tooltip } };
    return { width: width - 75, height: panel.height, layer: [...panel.layers(game, x), { name: `cursor${at}`, ...cursor }, columns] };
  });
  return { data: { values: rows }, params: [{ name: "chosen", value: game.firstMove }], vconcat, spacing: 12,
    config: { axisY: { minExtent: 38 } }, resolve: { scale: { x: "shared" } } };
}
