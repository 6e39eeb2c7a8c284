const byId = id => document.getElementById(id);
const CASES = new Map(DATA.cases.map(each => [each.place, each]));
DATA.players.forEach((row, at) => (row.place = at + 1));
const RESULTS = { 1: "won", 0.5: "drew", 0: "lost" };
const qText = q => (q == null ? "" : q < 0.001 ? "<0.001" : q.toFixed(3));
const zCell = z => cell(fixed(z, 1), z >= 2 ? "high" : "");

const COLUMNS = [
  ["rank", "Rank", row => cell(row.rank)],
  ["player", "Player", row => cell(CASES.has(row.place) ? element("a", { href: `#player-${row.place}` }, row.player) : row.player, "text")],
  ["time_class", "Class", row => cell(row.time_class)],
  ["games", "Games", row => cell(row.games)],
  ["elo", "Elo", row => cell(row.elo)],
  ["score", "Score", row => cell(fixed(row.score, 2))],
  ["q_value", "q", row => cell(qText(row.q_value))],
  ["flagged", "Flag", row => cell(row.flagged ? "⚑" : "")],
  ...DATA.signals.map(([name, heading, words]) => [`z_${name}`, heading, row => zCell(row[`z_${name}`]), words]),
];

function drawList(key, direction) {
  const compare = (a, b) => (a == null) - (b == null) || direction * (typeof a === "string" ? a.localeCompare(b) : a - b);
  const rows = [...DATA.players].sort((a, b) => compare(a[key], b[key]));
  const heading = ([name, text, , words]) => {
    const first = ["rank", "player", "time_class", "q_value"].includes(name) ? 1 : -1;
    return element("th", { className: name === "player" ? "text" : "", title: words ?? "", onclick: () => drawList(name, name === key ? -direction : first) },
      text + (name !== key ? "" : direction > 0 ? " ▲" : " ▼"));
  };
  byId("list").replaceChildren(
    element("thead", {}, element("tr", {}, ...COLUMNS.map(heading))),
    element("tbody", {}, ...rows.map(row => element("tr", { className: `${row.flagged ? "flagged" : ""} ${CASES.has(row.place) ? "" : "unprinted"}` },
      ...COLUMNS.map(([, , draw]) => draw(row))))));
}

// Draw a point for each of a player's games. The most unusual ones are red and open on a click.
function drawCareer(chart, found, player) {
  const links = new Map(found.unusual.map((game, at) => [game.game_id, `game-${found.place}-${at}`]));
  const rows = found.games.map((game, at) => ({ number: at + 1, z: game.z_level, link: links.get(game.game_id),
    hover: `${game.played_at ?? ""} z = ${fixed(game.z_level, 1)}` }));
  const step = Math.ceil(rows.length / 5), ticks = rows.map(row => row.number).filter((_, at) => at % step === 0);
  const x = numeric("number", { title: "Games in order of play; the band holds 95% of honest ones",
    scale: { zero: false, nice: false, padding: 14 },
    axis: { values: ticks, labelExpr: "dates[datum.value - 1] || datum.value", grid: false } });
  const y = numeric("z", { title: player.z_level == null ? "Against their own games" : "Against honest players",
    scale: { domain: [-4.5, 5], nice: false, clamp: true }, axis: { tickCount: 5 } });
  const ifLinked = (value, otherwise) => ({ expr: `datum.link ? '${value}' : '${otherwise}'` });
  const band = once({ type: "rect", color: "#dcefe0" }, { y: { datum: -1.96, type: "quantitative" }, y2: { datum: 1.96 } });
  // The clear outline makes a point easier to hit, and the order keeps red points on top.
  const points = { name: "games", data: { values: rows.sort((a, b) => Boolean(a.link) - Boolean(b.link)) },
    mark: { type: "circle", size: 64, opacity: 1, stroke: "transparent", strokeWidth: 8,
      fill: ifLinked("#b42318", "#47525e"), cursor: ifLinked("pointer", "default") },
    encoding: { x, y, tooltip: { field: "hover" } } };
  drawChart(chart, { width: 540, height: 240, autosize: { type: "fit", contains: "padding" }, layer: [band, points],
    params: [{ name: "dates", value: found.games.map(game => game.played_at) }] },
  row => row.link && (location.hash = row.link));
}

function caseSection(found) {
  const player = DATA.players[found.place - 1];
  const stages = player.deep_score == null ? "" : ` (screen ${fixed(player.screen_score, 2)}, deep stage ${fixed(player.deep_score, 2)})`;
  const verdict = player.flagged ? "flagged" : player.not_judged ? "could not judge" : player.screen_score == null ? "not analysed" : "not flagged";
  const score = player.rank == null ? "" : ` Score ${fixed(player.score, 2)}${stages}${player.q_value == null ? "" : `, q ${qText(player.q_value)}`}.`;
  const games = found.unusual.map((game, at) => element("tr", {},
    cell(element("a", { href: `#game-${found.place}-${at}` }, game.played_at ?? "undated")), cell(game.opponent ?? "?", "text"),
    cell(RESULTS[game.points]), zCell(game.z_level), cell(fixed(game.own_rating)), cell(game.rating_scale, "text"), cell(fixed(game.accuracy)),
    cell(percent(game.top1)), cell(game.judged_moves || "")));
  return element("section", { id: `player-${found.place}`, className: "case" },
    element("h2", {}, player.rank == null ? "" : `${player.rank}. `, element("bdi", {}, player.player), element("span", { className: player.flagged ? "tag high" : "tag" }, verdict)),
    element("p", { className: "quiet" }, `${player.time_class ?? "Unknown time class"}, ${player.elo ? `rated ${player.elo}` : "no rating"}, ` +
      `${player.games} games.${score}`),
    element("ul", {}, ...found.reasons.map(reason => element("li", {}, reason))),
    element("div", { className: "evidence" }, element("div", { className: "career" }),
      element("table", {}, element("caption", { className: "quiet" }, "Most unusual games"),
        headings(["Game", "Opponent", "Result", "z", "Network", "Scale", "Accuracy", "Top 1", "Judged moves"], ["Opponent", "Scale"]), ...games)));
}

// A chart is drawn when it comes into view or is printed, so that the page opens at once.
const undrawn = new Map(DATA.cases.map(found => [byId("cases").appendChild(caseSection(found)), found]));
function drawCase(section) {
  const found = undrawn.get(section);
  if (undrawn.delete(section)) drawCareer(section.querySelector(".career"), found, DATA.players[found.place - 1]);
}
const watcher = new IntersectionObserver(entries => entries.forEach(entry => entry.isIntersecting && drawCase(entry.target)), { rootMargin: "400px" });
undrawn.forEach((_, section) => watcher.observe(section));
addEventListener("beforeprint", () => byId("report").hidden || [...undrawn.keys()].forEach(drawCase));

// Show the game or the player that the address names, so that the browser's Back button works.
function route() {
  const [kind, player, place] = location.hash.slice(1).split("-");
  const game = kind === "game" && CASES.get(+player)?.unusual[place];
  byId("report").hidden = Boolean(game);
  byId("viewer").hidden = !game;
  if (game) {
    byId("back").onclick = () => (location.hash = `player-${player}`);
    showGame(byId("game"), DATA.games[game.game_id], game.colour);
    scrollTo(0, 0);
  } else {
    byId(`player-${player}`)?.scrollIntoView();
  }
}

drawList("rank", 1);
addEventListener("hashchange", route);
route();
