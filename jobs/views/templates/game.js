const INKS = { white: "217, 119, 6", black: "29, 78, 216" };
const SIDE_NAMES = { white: "White", black: "Black" };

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

function ratingTraces(side, colour, x) {
  const line = { color: `rgb(${INKS[colour]})` }, name = SIDE_NAMES[colour], traces = [];
  if (side.band) {
    const edge = sign => ({ x, y: side.trajectory.map((value, at) => value + sign * side.band[at]),
      mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false });
    traces.push(edge(1), { ...edge(-1), fill: "tonexty", fillcolor: `rgba(${INKS[colour]}, .12)` });
  }
  traces.push({ x, y: side.trajectory, name, mode: "lines", line });
  if (side.elo) {
    traces.push({ x: [1, x.length], y: [side.elo, side.elo], name: `${name}'s Elo`, mode: "lines",
      line: { ...line, dash: "dot", width: 1 }, hoverinfo: "skip" });
  }
  return traces;
}

function panelsOf(game) {
  const x = game.plies.map((_, at) => at + 1), colours = Object.keys(INKS), panels = [];
  if (game.sides.white.trajectory) {
    panels.push({ title: "Rating, 80% band", traces: colours.flatMap(colour => ratingTraces(game.sides[colour], colour, x)) });
  }
  if (game.plies.some(ply => ply.evaluation)) {
    const pawns = ply => ply.mate != null ? 8 * Math.sign(ply.mate || (ply.mover === "white" ? 1 : -1))
      : ply.centipawns == null ? null : Math.max(-8, Math.min(8, ply.centipawns / 100));
    panels.push({ title: "White's lead", traces: [{ x, y: game.plies.map(pawns), mode: "lines", fill: "tozeroy",
      text: game.plies.map(ply => ply.evaluation), hovertemplate: "%{text}<extra></extra>",
      line: { color: "#47525e" }, showlegend: false }] });
  }
  if (game.plies.some(ply => ply.seconds != null)) {
    panels.push({ title: "Seconds", traces: [{ x, y: game.plies.map(ply => ply.seconds), type: "bar", showlegend: false,
      hovertemplate: "%{y} s<extra></extra>", marker: { color: game.plies.map(ply => `rgb(${INKS[ply.mover]})`) } }] });
  }
  return panels;
}

function drawCharts(chart, game) {
  const panels = panelsOf(game), share = 1 / (panels.length + 1);
  const layout = { height: 470, margin: { l: 55, r: 10, t: 10, b: 40 }, font: FONT, hovermode: "x", dragmode: false,
    legend: { orientation: "h", y: 1.08 }, xaxis: { title: { text: "Ply" }, anchor: "free", range: [0, game.plies.length + 1] } };
  const traces = panels.flatMap((panel, at) => {
    const top = at ? 1 - (at + 1) * share : 1, axis = at ? at + 1 : "";
    layout[`yaxis${axis}`] = { title: { text: panel.title }, domain: [Math.max(1 - (at + 2) * share, 0) + 0.03, top] };
    return panel.traces.map(trace => ({ ...trace, yaxis: `y${axis}` }));
  });
  return Plotly.newPlot(chart, traces, layout, CHART);
}

function estimates(game) {
  const rows = Object.keys(INKS).map(colour => [colour, game.sides[colour]]).map(([colour, side]) => element("tr", {},
    cell(SIDE_NAMES[colour], "text"), cell(side.name ?? "?", "text"), cell(side.elo), cell(fixed(side.rating)),
    cell(side.rating_low == null ? "" : `${fixed(side.rating_low)} to ${fixed(side.rating_high)}`),
    cell(side.strength == null ? "" : `${side.strength} ± ${side.strength_se}`), cell(fixed(side.accuracy))));
  return element("table", {}, headings(["", "Player", "Elo", "Network", "80% interval", "Strength", "Accuracy"], ["Player"]), ...rows);
}

function describe(ply) {
  const choice = !ply.best ? null : ply.label.endsWith(` ${ply.best}`) ? "the engine's move" : `the engine prefers ${ply.best}`;
  return [ply.label + ply.mark, ply.evaluation, choice, ply.seconds == null ? null : `${+ply.seconds.toFixed(1)} s`]
    .filter(Boolean).join(" · ");
}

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
    Plotly.relayout(chart, { shapes: [{ type: "line", x0: chosen, x1: chosen, yref: "paper", y0: 0, y1: 1, line: { width: 1 } }] });
  }

  container.querySelectorAll(".chart").forEach(old => Plotly.purge(old));
  container.replaceChildren(
    element("h1", {}, `${game.sides.white.name ?? "?"} – ${game.sides.black.name ?? "?"}`),
    element("p", { className: "quiet" }, [game.result, game.date, game.timeControl, game.id].filter(Boolean).join(" · ")),
    estimates(game),
    element("div", { className: "game" }, element("div", {}, board, caption), chart),
    element("p", { className: "moves" }, ...moves),
    element("p", { className: "quiet" }, "Click a move or the chart, or use the arrow keys. One game's estimates are " +
      "pulled towards the mean, and are no evidence of cheating."));
  drawCharts(chart, game);
  chart.on("plotly_click", event => choose(event.points[0].x));
  document.onkeydown = event => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && !event.altKey && container.offsetParent) choose(chosen + step);
  };
  choose(moves.length);
}
