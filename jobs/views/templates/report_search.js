// The report's search, which also finds the players whom the list has no room for.

const MOST_UNLISTED_SHOWN = 50;
const MOST_COMPARED = 2000; // players found, among whom one may be spelt just as typed
const listedKeys = new Map(DATA.players.map(row => [row, searchKey(row.player, row.fide_id)]));

// Return the row that a line of the index stands for.
function unlistedRow(line) {
  const [player, fideId, pool, games, status] = line.split("\t");
  return { player, fide_id: fideId || null, pool, games, status: DATA.search.statuses[status] };
}

async function readIndex() {
  const deflated = await fetch(`data:application/octet-stream;base64,${DATA.search.index}`);
  const text = await new Response(deflated.body.pipeThrough(new DecompressionStream("deflate"))).text();
  const lines = text.split("\n").slice(0, -1);
  const keys = lines.map(line => searchKey(...line.split("\t", 2)));
  return { lines, keys };
}

// The index can have a million lines, so it is read only when somebody searches.
let indexRead;

// Return the lines of the players who are not listed and who match, the shortest names first.
async function unlistedLines(matches) {
  indexRead ??= readIndex();
  const { lines, keys } = await indexRead;
  const found = lines.filter((_, at) => matches(keys[at]));
  return found.sort((one, other) => one.indexOf("\t") - other.indexOf("\t"));
}

function showUnlisted(rows, count) {
  const line = row => element("tr", {}, cell(nameOf(row), "text name"), cell(row.status, "text"), cell(row.games), cell(kindOf(row)));
  const shown = rows.slice(0, MOST_UNLISTED_SHOWN);
  const more = count > shown.length ? ` These are ${shown.length} of them.` : "";
  byId("found").hidden = !count;
  byId("found").replaceChildren(
    element("p", { className: "quiet" }, `Found further down the list: ${count.toLocaleString("en")}.${more}`),
    table("", headings(["Player", "Status", "Games", "Rating list"], ["Player", "Status"]), shown.map(line)),
  );
}

function showNobody(isNobodyFound) {
  byId("nobody").hidden = !isNobodyFound;
  byId("nobody").textContent = DATA.search.isComplete
    ? "Nobody of that name was swept."
    : "Nobody of that name was found, but the search does not reach the end of the list. Look in players.csv.";
}

// The command names the player who was found, as the games spell them, and never the typed text.
function showWayToACase(person) {
  const words = person ? wayToTheCase(person) : ["Search for one player to get their case file, or the command that writes it."];
  byId("command-for-a-case")?.replaceChildren(...words);
}

async function search() {
  const text = byId("search").value;
  const typed = text.trim();
  const matches = matcherFor(typed);
  const listed = DATA.players.filter(row => matches(listedKeys.get(row)));
  const isFound = new Set(listed);
  listLines.forEach((line, row) => (line.hidden = !isFound.has(row)));

  const lines = typed ? await unlistedLines(matches) : [];
  const isStale = byId("search").value !== text;
  if (isStale) return;
  const unlisted = lines.slice(0, MOST_COMPARED).map(unlistedRow);
  byId("list").hidden = !listed.length;
  showUnlisted(unlisted, lines.length);
  showNobody(Boolean(typed) && !listed.length && !lines.length);
  showWayToACase(typed ? personMeant(typed, [...listed, ...unlisted]) : null);
}

byId("search").oninput = search;
search();
