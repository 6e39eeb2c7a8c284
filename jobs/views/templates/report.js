DATA.players.forEach((row, at) => (row.place = at + 1));
const qText = q => (q == null ? "" : q < 0.001 ? "<0.001" : q.toFixed(3));
const searchable = text => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s,]+/g, " ").trim().toLowerCase();
// Single quotes keep a shell from reading anything in the name.
const commandFor = name => `${DATA.command}'${name.replace(/\p{Cc}/gu, " ").replaceAll("'", "'\\''")}'`;
const nameOf = row => (row.fide_id == null ? row.player : `${row.player} (FIDE id ${row.fide_id})`);
const caseLink = (row, text) => row.case && element("a", { href: row.case }, text);

const COLUMNS = [
  ["rank", "Rank", row => cell(row.rank)],
  ["player", "Player", row => cell(element("a", { href: `#player-${row.place}` }, nameOf(row)), "text")],
  ["time_class", "Class", row => cell(row.time_class)],
  ["games", "Games", row => cell(row.games)],
  ["elo", "Elo", row => cell(row.elo)],
  ["score", "Score", row => cell(fixed(row.score, 2))],
  ["q_value", "q", row => cell(qText(row.q_value))],
  ["status", "Status", row => cell(row.flagged ? `⚑ ${row.status}` : row.status)],
  ["case", "Case", row => cell(caseLink(row, "open"))],
  ...DATA.signals.map(([name, heading, words]) => [`z_${name}`, heading, row => zCell(row[`z_${name}`]), words]),
];
const rows = new Map(DATA.players.map(row => [row, element("tr", { className: row.flagged ? "flagged" : "" }, ...COLUMNS.map(([, , draw]) => draw(row)))]));

function drawList(key, direction) {
  const compare = (a, b) => (a == null) - (b == null) || direction * (typeof a === "string" ? a.localeCompare(b) : a - b);
  const heading = ([name, text, , words]) => {
    const first = ["rank", "player", "time_class", "q_value", "status", "case"].includes(name) ? 1 : -1;
    return element("th", { className: name === "player" ? "text" : "", title: words ?? "", onclick: () => drawList(name, name === key ? -direction : first) },
      text + (name !== key ? "" : direction > 0 ? " ▲" : " ▼"));
  };
  byId("list").replaceChildren(element("thead", {}, element("tr", {}, ...COLUMNS.map(heading))),
    element("tbody", {}, ...[...DATA.players].sort((a, b) => compare(a[key], b[key])).map(row => rows.get(row))));
}

function search() {
  const typed = byId("search").value.trim(), wanted = searchable(typed);
  rows.forEach((line, row) => (line.hidden = !searchable(nameOf(row)).includes(wanted)));
  byId("nobody").hidden = !typed || [...rows.values()].some(line => !line.hidden);
  byId("command").textContent = commandFor(typed || "NAME");
}

function showPlayer(player) {
  const charts = element("div", { className: "evidence" });
  const more = player.case ? [caseLink(player, "Open the case file"), ", which has every game and the telling moves."]
    : ["This command writes a case file, in which every game opens: ", element("code", {}, commandFor(`${player.fide_id ?? player.player}`))];
  byId("player-details").replaceChildren(
    element("h1", {}, player.rank == null ? "" : `${player.rank}. `, element("bdi", {}, nameOf(player))),
    element("p", { className: "headline" }, player.verdict), list(player.reasons), ...comparisonTable(player),
    element("p", { className: "unprinted" }, ...more), charts, element("h2", {}, "Games in order of play"), ...gamesTable(player));
  drawPlayerCharts(charts, player);
}

drawList("rank", 1);
byId("search").oninput = search;
search();
let lastRead;
route((reveal, kind, place) => {
  const player = kind === "player" && DATA.players[place - 1];
  reveal(player ? "player" : "report");
  if (player) showPlayer((lastRead = player));
  else rows.get(lastRead)?.querySelector("a").focus();
}, view => `#player-${DATA.players.find(player => player.sides.view.includes(view)).place}`);
