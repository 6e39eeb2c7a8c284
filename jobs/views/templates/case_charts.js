// The charts about one player, which the report and a case file share.

const CHART_HEIGHT = 210;
const MOST_TIMES_DRAWN = 3000;

// The axis has the games' own numbers, as the tables do.
function gameNumbersAxis(sides, width) {
  const numbers = sides.map(side => side.game_number);
  const span = numbers.at(-1) - numbers[0] + 1;
  const scale = { domain: [numbers[0] - 0.5, numbers.at(-1) + 0.5], zero: false, nice: false, padding: 6 };
  const axis = { format: "d", tickMinStep: 1, tickCount: Math.min(span, Math.floor(width / 45)), grid: false };
  return numeric("number", { title: "Game", scale, axis });
}

const chartTitle = text => ({ text, anchor: "start", fontSize: 12, color: "#1c2229" });

function levelChart(player, width) {
  const sides = sidesOf(player);
  const judged = sides.filter(side => side.level != null);
  if (judged.length < 2) return null;
  const values = judged.map(side => ({
    number: side.game_number,
    level: side.level,
    link: side.link,
    hover: `Game ${side.game_number} has a level of ${fixed(side.level, 1)}`,
  }));
  const y = numeric("level", { title: "Level", scale: { domain: [-4.5, 4.5], nice: false, clamp: true }, axis: { tickCount: 5 } });
  const band = once({ type: "rect", color: "#dcefe0" }, { y: { datum: -STANDS_OUT, type: "quantitative" }, y2: { datum: STANDS_OUT } });
  const mark = {
    type: "circle",
    size: 64,
    opacity: 1,
    fill: "#47525e",
    stroke: "transparent", // The clear outline makes a point easier to hit.
    strokeWidth: 8,
    cursor: { expr: "datum.link ? 'pointer' : 'default'" },
  };
  const encoding = { x: gameNumbersAxis(sides, width), y, tooltip: { field: "hover" } };
  return {
    title: chartTitle("Most honest games are inside the green band"),
    layer: [band, { name: "games", data: { values }, mark, encoding }],
  };
}

// Over the board, a rating often stays the same for a whole event, and then needs no chart.
function ratingChart(player, width) {
  const sides = sidesOf(player);
  const values = sides.filter(side => side.elo).map(side => ({ number: side.game_number, elo: side.elo, link: side.link }));
  if (new Set(values.map(row => row.elo)).size < 2) return null;
  const axis = { format: "d", tickCount: 5, tickMinStep: 1 };
  const y = numeric("elo", { title: "Rating", scale: { zero: false, padding: 12 }, axis });
  return {
    name: "history",
    title: chartTitle("The player's rating in each game"),
    data: { values },
    mark: { type: "line", point: values.length < 60, color: "#1d4ed8" },
    encoding: { x: gameNumbersAxis(sides, width), y },
  };
}

function moveTimes(game) {
  return game.plies.flatMap((ply, at) => {
    const isTimedAndOwn = ply.mover === game.viewpoint && ply.seconds != null;
    return isTimedAndOwn ? [{ move: Math.floor(at / 2) + 1, seconds: Math.max(ply.seconds, 0) }] : [];
  });
}

// The times are drawn only where they stand out.
function timesChart(player) {
  if (!player.hasOddTimes) return null;
  const games = player.sides.view.filter(view => view != null).map(view => DATA.games[view]);
  const values = games.flatMap(moveTimes).slice(-MOST_TIMES_DRAWN);
  if (!values.length) return null;
  const y = numeric("seconds", { title: "Seconds", scale: { type: "symlog" }, axis: { values: [0, 1, 3, 10, 30, 100, 300, 1000] } });
  return {
    name: "times",
    title: chartTitle(`Move times in the games shown here (${games.length}); people's vary tenfold`),
    data: { values },
    mark: { type: "circle", size: 18, opacity: 0.35, color: "#1d4ed8" },
    encoding: { x: numeric("move", { title: "Move number" }), y },
  };
}

// The container must be on show, since the charts take their width from it.
function drawPlayerCharts(container, player) {
  const openGame = row => {
    if (row.link) location.hash = row.link;
  };
  for (const chartOf of [levelChart, ratingChart, timesChart]) {
    const box = container.appendChild(element("div", { className: "career" }));
    const spec = chartOf(player, box.clientWidth);
    if (spec) drawChart(box, { ...fitted(box, CHART_HEIGHT), ...spec }, openGame);
    else box.remove();
  }
}
