// The tables about one player, which the report and a case file share.

const RESULTS = { 1: "won", 0.5: "drew", 0: "lost" };
const STANDS_OUT = 2; // A level or a signal this high is shown in bold.
const NO_EVENT = "No event named";
const IS_OF_ONE_GAME = {{ is_of_one_game | tojson }};

const gameName = number => (IS_OF_ONE_GAME ? "The game" : `Game ${number}`);
const levelCell = level => cell(fixed(level, 1), level >= STANDS_OUT ? "standing-out" : "");

// Round a half upwards, as the tables that Python writes do.
const wholeText = value => `${Math.round(value)}`;
const percentText = share => `${wholeText(100 * share)}%`;

// Return a figure with the expected one in brackets.
const besideExpected = (text, observed, expected) => (observed == null ? null : `${text(observed)} (${text(expected)})`);

// Return the player's listed games, each with a link if it can be played through.
function sidesOf(player) {
  const linkTo = view => (view == null ? null : `#game-${view}`);
  return rowsOf(player.sides).map(side => ({ ...side, link: linkTo(side.view) }));
}

function gameNumberCell(number, side) {
  const name = gameName(number);
  return cell(side.link ? element("a", { href: side.link }, name) : name, "word");
}

const sumOf = (sides, name) => sides.reduce((sum, side) => sum + side[name], 0);

// A column is left out if no game has a value for it. `draw` makes its cell, and `total` its last row.
const GAME_COLUMNS = [
  { heading: "Game", value: side => side.game_number, draw: gameNumberCell, total: () => "Total" },
  { heading: "Date", value: side => side.date },
  { heading: "Round", value: side => side.round },
  { heading: "Result", value: side => RESULTS[side.points] },
  { heading: "Level", value: side => side.level, draw: levelCell },
  { heading: "Speed", value: side => side.time_class },
  { heading: "Colour", value: side => side.colour },
  { heading: "Rating", value: side => side.elo && `${side.elo}${side.unsettled ? "?" : ""}` },
  { heading: "Opponent", value: side => side.opponent, draw: name => cell(name, "text") },
  { heading: "Opponent's rating", value: side => side.opponent_elo },
  { heading: "Judged moves", value: side => side.judged_moves || null, total: sides => sumOf(sides, "judged_moves") },
  {
    heading: "Engine's first choice (expected)",
    value: side => (side.judged_moves ? besideExpected(percentText, side.top1, side.expected_top1) : null),
  },
  {
    heading: "Loss (expected)",
    value: side => (side.judged_moves ? besideExpected(wholeText, side.loss, side.expected_loss) : null),
  },
  {
    heading: "Hard moves found",
    value: side => (side.hard ? `${side.hard_found} of ${side.hard}` : null),
    total: sides => `${sumOf(sides, "hard_found")} of ${sumOf(sides, "hard")}`,
  },
];

// Return a row for each game, with the event's name above each run of its games.
function gameRows(sides, columns) {
  const namesEvents = sides.some(side => side.event);
  const rows = [];
  sides.forEach((side, at) => {
    if (namesEvents && (at === 0 || side.event !== sides[at - 1].event)) {
      const name = element("td", { className: "text", colSpan: columns.length }, side.event ?? NO_EVENT);
      rows.push(element("tr", { className: "subheading" }, name));
    }
    const cells = columns.map(({ value, draw }) => (draw ? draw(value(side), side) : cell(value(side))));
    rows.push(element("tr", { className: "game-row" }, ...cells));
  });
  if (sides.length > 1 && sumOf(sides, "judged_moves")) {
    const totals = columns.map(({ total }, at) => cell(total?.(sides), at === 0 ? "word" : ""));
    rows.push(element("tr", { className: "total" }, ...totals));
  }
  return rows;
}

function aboutTheGames(player, sides) {
  const sentences = [];
  if (sides.some(side => side.level != null)) {
    sentences.push(player.hasEngine
      ? "A game's level is how far its moves are above honest play. About 1 honest game in 30 reaches 2."
      : "No engine judged these games, so each level is only a guess from the kinds of move.");
  }
  if (sides.some(side => side.level == null)) sentences.push("A game with no level was not judged.");
  if (sides.some(side => side.unsettled)) sentences.push("A ? marks a rating that was not settled.");
  if (player.leftOut) sentences.push(`Other games of the sweep, which are not listed here: ${player.leftOut}.`);
  return element("p", { className: "quiet" }, sentences.join(" "));
}

function gamesTable(player) {
  const sides = sidesOf(player);
  const columns = GAME_COLUMNS.filter(column => sides.some(side => column.value(side) != null));
  const head = headings(columns.map(column => column.heading), ["Game", "Opponent"]);
  return [table("games", head, gameRows(sides, columns)), aboutTheGames(player, sides)];
}

function comparisonTable(player) {
  if (!player.comparisons.length) return [];
  const rows = player.comparisons.map(([label, observed, expected, range, remark]) =>
    element("tr", {}, cell(label, "text"), cell(observed), cell(expected), cell(range), cell(remark)));
  const head = headings(["", "This player", "Expected", "Range of 19 in 20 honest players", "Outside the range"]);
  const caution = "These figures only describe the play. Each is outside its range for 1 honest player in 20, and no one of them decides a flag.";
  return [table("figures", head, rows), element("p", { className: "quiet" }, caution)];
}
