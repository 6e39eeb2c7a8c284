// The chart of one game: a panel for each kind of data that it has, over one axis of moves.

const COLOURS = ["white", "black"];
const INKS = { white: "#d97706", black: "#1d4ed8" };
const SIDE_NAMES = { white: "White", black: "Black" };
const MARK_INKS = { "!": "#15781b", "?!": "#2b7fb0", "?": "#c26f00", "??": "#b42318" };
const AXIS_PIXELS = 75;

const markedLabel = ply => ply.label + (ply.mark ?? "");
const timeText = ply => (ply.seconds == null ? "" : `${Number(ply.seconds.toFixed(1))} s`);

// Return where a ply, counted from 1, is on the axis of moves. Black's is half a step after White's.
const moveAt = (game, ply) => game.firstMove + (ply - 1) / 2;

// Return a side's rating after each ply. Only the ratings from both sides' moves have a band.
function ratingPoints(game, colour, path) {
  const side = game.sides[colour];
  const band = path === "trajectory" ? side.band : null;
  return (side[path] ?? []).map((rating, at) => ({
    series: SIDE_NAMES[colour],
    ink: INKS[colour],
    number: moveAt(game, at + 1),
    rating,
    low: band && rating - band[at],
    high: band && rating + band[at],
  }));
}

function ratingText(point) {
  const range = point.low == null ? "" : ` (${fixed(point.low)}-${fixed(point.high)})`;
  return fixed(point.rating) + range;
}

// Return the encodings that tell the lines apart, with their legend.
function lineStyles(game) {
  const key = [];
  for (const colour of COLOURS) {
    key.push({ series: SIDE_NAMES[colour], ink: INKS[colour], dash: [1, 0] });
    if (game.sides[colour].elo) key.push({ series: `${SIDE_NAMES[colour]}'s Elo`, ink: INKS[colour], dash: [2, 3] });
  }
  const legend = { title: null, orient: "top", offset: 8, columnPadding: 6, symbolType: "stroke", symbolSize: 200, symbolStrokeWidth: 2 };
  const domain = key.map(entry => entry.series);
  const bySeries = range => ({ field: "series", scale: { domain, range }, legend });
  return {
    stroke: bySeries(key.map(entry => entry.ink)),
    strokeDash: bySeries(key.map(entry => entry.dash)),
  };
}

// A panel has a height, its layers, the titles of what its hover shows, and those values at each ply.
// `path` names the sides' lists of ratings.
function ratingPanel(game, x, path, title, isFirst) {
  const [white, black] = COLOURS.map(colour => ratingPoints(game, colour, path));
  const points = [...white, ...black];
  const elos = COLOURS.filter(colour => game.sides[colour].elo)
    .map(colour => ({ series: `${SIDE_NAMES[colour]}'s Elo`, rating: game.sides[colour].elo }));

  const scale = ratingScale([...points, ...elos].flatMap(point => [point.rating, point.low, point.high]));
  const y = field => numeric(field, { title, scale, axis: { format: "d", tickCount: 4 } });
  // The two sides often overlap, so a click on the legend singles one out. The legend reacts to
  // clicks only if the first layer that uses it has the selection.
  const picking = { name: "picked", select: { type: "point", fields: ["series"] }, bind: "legend" };
  const opacity = { condition: { param: "picked", value: 1 }, value: 0.15 };
  const styles = { ...lineStyles(game), opacity };

  const layers = [];
  if (points[0].low != null) {
    layers.push({
      data: { values: points },
      mark: { type: "area", fillOpacity: 0.12 },
      encoding: { x, y: y("low"), y2: { field: "high" }, color: { field: "ink", scale: null }, detail: { field: "series" }, opacity },
    });
  }
  layers.push({
    data: { values: points },
    params: isFirst ? [picking] : [],
    mark: "line",
    encoding: { x, y: y("rating"), ...styles },
  });
  if (white.length === 1) {
    // One point makes no line.
    layers.push({ data: { values: points }, mark: "circle", encoding: { x, y: y("rating"), color: { field: "ink", scale: null } } });
  }
  if (elos.length) {
    layers.push({ data: { values: elos }, mark: "rule", encoding: { y: y("rating"), ...styles } });
  }
  return {
    height: 105,
    layers,
    hoverTitles: { white: `White's ${title.toLowerCase()}`, black: `Black's ${title.toLowerCase()}` },
    hoverAt: at => ({ white: ratingText(white[at]), black: ratingText(black[at]) }),
  };
}

function leadPanel(game, x) {
  const points = game.plies.map((ply, at) =>
    ({ number: moveAt(game, at + 1), pawns: ply.pawns, sign: ply.mark, ink: MARK_INKS[ply.mark] }));
  const marked = { values: points.filter(point => point.sign) };
  // The axis always reaches a pawn each way, so that a level game looks level.
  const leads = points.map(point => point.pawns ?? 0);
  const scale = { domain: [Math.min(-1, ...leads), Math.max(1, ...leads)], padding: 14, nice: false };
  const y = numeric("pawns", { title: "White's lead", stack: null, scale, axis: { tickCount: 4 } });
  const color = { field: "ink", scale: null };
  const area = { type: "area", color: "#47525e", fillOpacity: 0.35, line: { color: "#47525e" } };
  return {
    height: 105,
    layers: [
      { data: { values: points }, mark: area, encoding: { x, y } },
      { name: "marked", data: marked, mark: { type: "circle", size: 55, opacity: 1 }, encoding: { x, y, color } },
      { data: marked, mark: { type: "text", dy: -10, fontWeight: "bold" }, encoding: { x, y, color, text: { field: "sign" } } },
    ],
    hoverTitles: { lead: "White's lead in pawns" },
    hoverAt: at => ({ lead: game.plies[at].evaluation ?? "not scored" }),
  };
}

function secondsPanel(game, x) {
  const bars = game.plies.map((ply, at) => ({ number: moveAt(game, at + 1), seconds: ply.seconds, ink: INKS[ply.mover] }));
  const y = numeric("seconds", { title: "Seconds", stack: null, scale: { domain: { unionWith: [0, 4] } }, axis: { tickCount: 3 } });
  const mark = { type: "bar", width: { expr: "0.4 * (scale('x', 1) - scale('x', 0))" } };
  return {
    height: 60,
    layers: [{ data: { values: bars }, mark, encoding: { x, y, color: { field: "ink", scale: null } } }],
    hoverTitles: { time: "Time spent" },
    hoverAt: at => ({ time: timeText(game.plies[at]) || "unknown" }),
  };
}

// Return whole move numbers to label the axis with. Left to itself, it would also label half moves.
function moveTicks(game) {
  const first = Math.floor(moveAt(game, 1));
  const last = Math.floor(moveAt(game, game.plies.length));
  const step = [1, 2, 5, 10, 20, 50].find(each => (last - first) / each < 9) ?? 100;
  const ticks = [];
  for (let move = first; move <= last; move++) {
    if (move % step === 0) ticks.push(move);
  }
  return ticks;
}

// Only the lowest panel has the axis's labels.
function movesAxis(game, isLabelled) {
  const domain = [moveAt(game, 0), moveAt(game, game.plies.length + 1)];
  const axis = { title: isLabelled ? "Move" : null, labels: isLabelled, ticks: isLabelled, domain: isLabelled };
  return numeric("number", {
    scale: { domain, nice: false, padding: 0, zero: false },
    axis: { ...axis, values: moveTicks(game), format: "d" },
  });
}

// Return a function for each panel that the game has data for. It makes the panel, given the axis.
function panelMakers(game) {
  const hasOwnRatings = Boolean(game.sides.white.own_trajectory?.length);
  const makers = [];
  if (hasOwnRatings) makers.push(x => ratingPanel(game, x, "own_trajectory", "Own rating", true));
  if (game.sides.white.trajectory?.length) makers.push(x => ratingPanel(game, x, "trajectory", "Rating (80%)", !hasOwnRatings));
  if (game.plies.some(ply => ply.evaluation)) makers.push(x => leadPanel(game, x));
  if (game.plies.some(ply => ply.seconds != null)) makers.push(x => secondsPanel(game, x));
  return makers;
}

function hoverLayer(game, x, panel) {
  const values = game.plies.map((ply, at) => ({
    ply: at + 1,
    from: moveAt(game, at + 0.5),
    to: moveAt(game, at + 1.5),
    move: markedLabel(ply),
    ...panel.hoverAt(at),
  }));
  return { data: { values }, ...hoverColumns(x, { move: "Move", ...panel.hoverTitles }, "pointer") };
}

// Return the chart, or null if the game has no data to draw. Its signal `chosen` places the cursor.
function gameChart(game, width) {
  const makers = panelMakers(game);
  if (!makers.length) return null;
  const cursor = once({ type: "rule", color: "#1c2229" }, { x: { datum: { expr: "chosen" }, type: "quantitative" } });
  const panels = makers.map((makePanel, at) => {
    const x = movesAxis(game, at === makers.length - 1);
    const panel = makePanel(x);
    const layer = [...panel.layers, { name: `cursor${at}`, ...cursor }, { name: `hover${at}`, ...hoverLayer(game, x, panel) }];
    return { width: width - AXIS_PIXELS, height: panel.height, layer };
  });
  return {
    params: [{ name: "chosen", value: game.firstMove }],
    vconcat: panels,
    spacing: 12,
    resolve: { scale: { x: "shared" } },
    config: { axisY: { minExtent: 38 } },
  };
}
