const RESULTS = { 1: "won", 0.5: "drew", 0: "lost" };
const zCell = z => cell(fixed(z, 1), z >= 2 ? "high" : "");
const gameLink = side => (side.view == null ? null : `#game-${side.view}`);
const sidesOf = player => rowsOf(player.sides).map((side, at) => ({ ...side, number: at + 1, link: gameLink(side) }));
const tellingMoves = side => DATA.games[side.view]?.plies.filter(ply => ply.mark === "!").length || null;

// Each column of a player's games has a heading, a value, and perhaps a cell of its own kind.
const GAME_COLUMNS = [
  ["Game", side => side.number, (number, side) => cell(side.link ? element("a", { href: side.link }, `Game ${number}`) : number)],
  ["Date", side => side.date],
  ["Class", side => side.time_class],
  ["Colour", side => side.colour],
  ["Elo", side => side.elo && `${side.elo}${side.unsettled ? "?" : ""}`],
  ["Opponent", side => side.opponent, name => cell(name, "text")],
  ["Opponent's Elo", side => side.opponent_elo],
  ["Result", side => RESULTS[side.points]],
  ["Level (z)", side => side.z_level, zCell],
  ["Own rating", side => side.own_rating],
  ["Judged moves", side => side.judged_moves || null],
  ["Top 1", side => percent(side.top1) || null],
  ["Expected top 1", side => percent(side.expected_top1) || null],
  ["Loss", side => fixed(side.loss) || null],
  ["Expected loss", side => fixed(side.expected_loss) || null],
  ["Telling moves", tellingMoves],
];

function gamesTable(player) {
  const sides = sidesOf(player), columns = GAME_COLUMNS.filter(([, value]) => sides.some(side => value(side) != null));
  const rows = sides.map(side => element("tr", {}, ...columns.map(([, value, draw = each => cell(each)]) => draw(value(side), side))));
  const notes = ["Level is how far a game is above honest play, in standard deviations. A game with no level was too short or could not be judged.",
    sides.some(side => side.unsettled) && "A ? marks a rating that was not settled.",
    player.leftOut > 0 && `${player.leftOut} other games are not listed. The sweep's player_games folder has them.`];
  return [table("games", headings(columns.map(([name]) => name), ["Opponent"]), rows), element("p", { className: "quiet" }, notes.filter(Boolean).join(" "))];
}

function comparisonTable(player) {
  const rows = player.comparisons.map(([label, observed, expected, range, isBeyond]) =>
    element("tr", {}, cell(label, "text"), cell(observed, isBeyond ? "high" : ""), cell(expected), cell(range), cell(isBeyond ? "better" : "", "text")));
  return rows.length ? [table("figures", headings(["Figure", "Observed", "Expected", "95% of honest players", ""], ["Figure"]), rows)] : [];
}

function levelChart(player, width) {
  const sides = sidesOf(player), { x, params } = gamesAxis(sides, "number", "Level of each game; the band holds 95% of honest ones", width);
  const values = sides.filter(side => side.z_level != null).map(side =>
    ({ number: side.number, z: side.z_level, link: side.link, hover: `Game ${side.number}, z = ${fixed(side.z_level, 1)}` }));
  const y = numeric("z", { title: "Against honest players",
    scale: { domain: [-4.5, 5], nice: false, clamp: true }, axis: { tickCount: 5 } });
  const band = once({ type: "rect", color: "#dcefe0" }, { y: { datum: -1.96, type: "quantitative" }, y2: { datum: 1.96 } });
  // The clear outline makes a point easier to hit.
  const mark = { type: "circle", size: 64, opacity: 1, stroke: "transparent", strokeWidth: 8,
    fill: { expr: "datum.z > 1.96 ? '#b42318' : '#47525e'" }, cursor: { expr: "datum.link ? 'pointer' : 'default'" } };
  return values.length && { params, layer: [band, { name: "games", data: { values }, mark, encoding: { x, y, tooltip: { field: "hover" } } }] };
}

function ratingChart(player, width) {
  const sides = sidesOf(player), { x, params } = gamesAxis(sides, "number", "Rating history", width);
  const values = sides.filter(side => side.elo).map(({ number, elo, link }) => ({ number, elo, link }));
  const y = numeric("elo", { title: "Elo", scale: { zero: false, padding: 12 }, axis: { format: "d", tickCount: 5, tickMinStep: 1 } });
  return values.length && { name: "history", params, data: { values }, mark: { type: "line", point: values.length < 60, color: "#1d4ed8" }, encoding: { x, y } };
}

// Every move's time is drawn if the times are a reason. People's times vary tenfold within a game.
function timesChart(player) {
  const games = player.hasOddTimes ? sidesOf(player).map(side => DATA.games[side.view]).filter(Boolean) : [];
  const values = games.flatMap(game => game.plies.flatMap((ply, at) =>
    (ply.mover === game.viewpoint && ply.seconds != null ? [{ move: (at >> 1) + 1, seconds: Math.max(ply.seconds, 0) }] : [])));
  const y = numeric("seconds", { title: "Seconds", scale: { type: "symlog" }, axis: { values: [0, 1, 3, 10, 30, 100, 300, 1000] } });
  return values.length && { name: "times", data: { values: values.slice(-3000) }, mark: { type: "circle", size: 18, opacity: 0.35, color: "#1d4ed8" },
    encoding: { x: numeric("move", { title: "The time of each move, by move number" }), y } };
}

// The container must be on show, since the charts take their width from it.
function drawPlayerCharts(container, player) {
  for (const chartOf of [levelChart, ratingChart, timesChart]) {
    const box = container.appendChild(element("div", { className: "career" })), spec = chartOf(player, box.clientWidth);
    if (spec) drawChart(box, { ...fitted(box, 210), ...spec }, row => row.link && (location.hash = row.link));
    else box.remove();
  }
}

// Show the part of the page that the address names, so that the browser's Back button works.
// `showOther` shows any part but a game. `homeOf` gives a game's way back.
function route(showOther, homeOf) {
  const scrolls = new Map();
  let address;
  history.scrollRestoration = "manual";
  function follow() {
    scrolls.set(address, scrollY);
    address = location.hash.slice(1);
    const [kind, place, ply] = address.split("-"), game = kind === "game" && DATA.games[place];
    const reveal = id => document.querySelectorAll("main").forEach(part => (part.hidden = part.id !== id));
    if (game) {
      reveal("viewer");
      byId("back").href = homeOf(+place);
      showGame(byId("game"), game, ply && +ply);
    } else {
      showOther(reveal, kind, place);
    }
    scrollTo(0, game ? 0 : scrolls.get(address) ?? 0);
  }
  addEventListener("hashchange", follow);
  follow();
}
