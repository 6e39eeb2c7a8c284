// The report's list, and the page of each listed player.

const nameOf = row => (row.fide_id == null ? row.player : `${row.player} (FIDE id ${row.fide_id})`);
const kindOf = row => [DATA.pools[row.pool], row.time_class].filter(Boolean).join(" ");
const addressOf = row => `#player-${DATA.players.indexOf(row) + 1}`;

// Single quotes keep a shell from reading anything in the name.
function caseCommand(nameOrId) {
  const quoted = `${nameOrId}`.replace(/\p{Cc}/gu, " ").replaceAll("'", "'\\''");
  return element("code", {}, `${DATA.command}'${quoted}'`);
}

// Return words that lead to a player's case file, or to the command that writes one.
function wayToTheCase(row) {
  if (row.case) return [element("a", { href: row.case }, `Open the case file of ${nameOf(row)}`), "."];
  return [
    `This command writes a case file for ${nameOf(row)}. It looks more deeply if it can, so its score may differ: `,
    caseCommand(row.fide_id ?? row.player),
  ];
}

function statusCell(row) {
  const caseLink = row.case && element("a", { href: row.case, className: "unprinted" }, "case file");
  return element("td", { className: "text status" }, row.flagged ? `⚑ ${row.status}` : row.status, caseLink && " ", caseLink);
}

// A column is sorted by its `key`. Most start with their highest value.
const LIST_COLUMNS = [
  { key: "rank", heading: "Rank", lowestFirst: true, draw: row => cell(row.rank) },
  { key: "player", heading: "Player", lowestFirst: true, isText: true, draw: row => cell(element("a", { href: addressOf(row) }, nameOf(row)), "text name") },
  { key: "status", heading: "Status", lowestFirst: true, isText: true, draw: statusCell },
  { key: "score", heading: "Score", draw: row => cell(fixed(row.score, 2), "score") },
  { key: "games", heading: "Games", draw: row => cell(row.games) },
  { key: "elo", heading: "Latest rating", draw: row => cell(row.elo) },
  { key: "time_class", heading: "Mostly", lowestFirst: true, draw: row => cell(kindOf(row)) },
  ...DATA.signals.map(({ name, heading, meaning }) => ({ key: name, heading, meaning, draw: row => levelCell(row[name]) })),
];

function listLine(row) {
  const cells = LIST_COLUMNS.map(column => column.draw(row));
  return element("tr", { className: row.flagged ? "flagged" : "" }, ...cells);
}

const listLines = new Map(DATA.players.map(row => [row, listLine(row)]));

// `direction` is 1 or -1. Missing values come last either way.
function comparer(key, direction) {
  return (one, other) => {
    const first = one[key];
    const second = other[key];
    if (first == null || second == null) return (first == null) - (second == null);
    return direction * (typeof first === "string" ? first.localeCompare(second) : first - second);
  };
}

function drawList(key, direction) {
  function heading(column) {
    const isSorted = column.key === key;
    const firstDirection = column.lowestFirst ? 1 : -1;
    const onclick = () => drawList(column.key, isSorted ? -direction : firstDirection);
    const arrow = direction > 0 ? " ▲" : " ▼";
    const properties = { className: column.isText ? "text" : "", title: column.meaning ?? "", onclick };
    return element("th", properties, column.heading, isSorted ? arrow : null);
  }

  const lines = DATA.players.toSorted(comparer(key, direction)).map(row => listLines.get(row));
  const head = element("thead", {}, element("tr", {}, ...LIST_COLUMNS.map(heading)));
  byId("list").replaceChildren(head, element("tbody", {}, ...lines));
}

function showPlayer(player) {
  const charts = element("div", { className: "evidence" });
  const reasons = player.reasons.length ? [element("h3", {}, "What stands out"), list(player.reasons)] : [];
  byId("player-details").replaceChildren(
    element("h1", {}, player.rank == null ? null : `${player.rank}. `, element("bdi", {}, nameOf(player))),
    element("p", { className: "headline" }, player.verdict),
    list(player.meaning),
    ...reasons,
    ...comparisonTable(player),
    element("p", { className: "unprinted" }, ...wayToTheCase(player)),
    charts,
    element("h3", {}, "Game by game"),
    ...gamesTable(player),
  );
  drawPlayerCharts(charts, player);
}

let playerLastRead;

function showListOrPlayer(kind, place) {
  const player = kind === "player" ? DATA.players[place - 1] : null;
  reveal(player ? "player" : "report");
  if (player) {
    playerLastRead = player;
    showPlayer(player);
  } else {
    listLines.get(playerLastRead)?.querySelector("a").focus();
  }
}

drawList("rank", 1);
followTheAddress({
  showOther: showListOrPlayer,
  addressOfOwner: view => addressOf(DATA.players.find(player => player.sides.view.includes(view))),
});
