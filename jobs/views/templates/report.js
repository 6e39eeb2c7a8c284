const byId = id => document.getElementById(id);
const CASES = new Map(DATA.cases.map(each => [each.rank, each]));
const RESULTS = { 1: "won", 0.5: "drew", 0: "lost" };
const qText = q => (q == null ? "" : q < 0.001 ? "<0.001" : q.toFixed(3));
const zCell = z => cell(fixed(z, 1), z >= 2 ? "high" : "");

const COLUMNS = [
  ["rank", "Rank", row => cell(row.rank)],
  ["player", "Player", row => cell(CASES.has(row.rank) ? element("a", { href: `#player-${row.rank}` }, row.player) : row.player, "text")],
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
    element("tbody", {}, ...rows.map(row => element("tr", { className: `${row.flagged ? "flagged" : ""} ${CASES.has(row.rank) ? "" : "unprinted"}` },
      ...COLUMNS.map(([, , draw]) => draw(row))))));
}

function drawCareer(chart, found, player) {
  const x = found.games.map((_, at) => at + 1), step = Math.ceil(x.length / 5), ticks = x.filter(at => (at - 1) % step === 0);
  const links = new Map(found.unusual.map((game, at) => [game.game_id, `game-${found.rank}-${at}`]));
  const title = player.z_level == null ? "Against their own games" : "Against honest players";
  Plotly.newPlot(chart, [{ x, y: found.games.map(game => game.z_level), mode: "markers", text: found.games.map(game => game.played_at ?? ""),
    hovertemplate: "%{text} z = %{y:.1f}<extra></extra>",
    marker: { size: 8, color: found.games.map(game => (links.has(game.game_id) ? "#b42318" : "#47525e")) } }],
  { height: 240, margin: { l: 50, r: 25, t: 5, b: 40 }, font: FONT, dragmode: false,
    xaxis: { title: { text: "Games in order of play; the band holds 95% of honest ones", font: { size: 11 } }, showgrid: false, zeroline: false,
      tickvals: ticks, ticktext: ticks.map(at => found.games[at - 1].played_at ?? at) },
    yaxis: { title: { text: title, font: { size: 11 } }, range: [-4.5, 5] },
    shapes: [{ type: "rect", xref: "paper", x0: 0, x1: 1, y0: -1.96, y1: 1.96, fillcolor: "#dcefe0", line: { width: 0 }, layer: "below" }] }, CHART);
  chart.on("plotly_click", event => {
    location.hash = links.get(found.games[event.points[0].pointIndex].game_id) ?? location.hash;
  });
}

function caseSection(found) {
  const player = DATA.players[found.rank - 1];
  const stages = player.deep_score == null ? "" : ` (screen ${fixed(player.screen_score, 2)}, second stage ${fixed(player.deep_score, 2)})`;
  const games = found.unusual.map((game, at) => element("tr", {},
    cell(element("a", { href: `#game-${found.rank}-${at}` }, game.played_at ?? "undated")), cell(game.opponent ?? "?", "text"),
    cell(RESULTS[game.points]), zCell(game.z_level), cell(fixed(game.own_rating)), cell(fixed(game.accuracy)),
    cell(percent(game.top1)), cell(game.judged_moves || "")));
  return element("section", { id: `player-${found.rank}`, className: "case" },
    element("h2", {}, `${found.rank}. `, element("bdi", {}, player.player), element("span", { className: player.flagged ? "tag high" : "tag" }, player.flagged ? "flagged" : "not flagged")),
    element("p", { className: "quiet" }, `${player.time_class ?? "Unknown time class"}, ${player.elo ? `rated ${player.elo}` : "no rating"}, ` +
      `${player.games} games. Score ${fixed(player.score, 2)}${stages}, q ${qText(player.q_value)}.`),
    element("ul", {}, ...(found.reasons.length ? found.reasons : ["No single signal stands out."]).map(reason => element("li", {}, reason))),
    element("div", { className: "evidence" }, element("div", { className: "career" }),
      element("table", {}, element("caption", { className: "quiet" }, "Most unusual games"),
        headings(["Game", "Opponent", "Result", "z", "Network", "Accuracy", "Top 1", "Judged moves"], ["Opponent"]), ...games)));
}

// A chart is drawn when it comes into view or is printed, so that the page opens at once.
const undrawn = new Map(DATA.cases.map(found => [byId("cases").appendChild(caseSection(found)), found]));
function drawCase(section) {
  const found = undrawn.get(section);
  if (undrawn.delete(section)) drawCareer(section.querySelector(".career"), found, DATA.players[found.rank - 1]);
}
const watcher = new IntersectionObserver(entries => entries.forEach(entry => entry.isIntersecting && drawCase(entry.target)), { rootMargin: "400px" });
undrawn.forEach((_, section) => watcher.observe(section));
addEventListener("beforeprint", () => byId("report").hidden || [...undrawn.keys()].forEach(drawCase));

function route() {
  const [kind, rank, place] = location.hash.slice(1).split("-");
  const game = kind === "game" && CASES.get(+rank)?.unusual[place];
  byId("report").hidden = Boolean(game);
  byId("viewer").hidden = !game;
  if (game) {
    byId("back").onclick = () => (location.hash = `player-${rank}`);
    showGame(byId("game"), DATA.games[game.game_id], game.colour);
    scrollTo(0, 0);
  } else {
    byId(`player-${rank}`)?.scrollIntoView();
  }
}

drawList("rank", 1);
addEventListener("hashchange", route);
route();
