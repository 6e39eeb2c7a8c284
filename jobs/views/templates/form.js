// The chart of each history on a player's page.

const RATING_INK = "#1d4ed8";
// A history of at most so many games has a point at each, and shows each game's own estimate.
const FEW_GAMES = 30;
const LEAST_SPAN = 400; // rating points; no estimate is finer than this axis suggests

const hasAny = (rows, field) => rows.some(row => row[field] != null);

// Return what the chart can draw of these rows. Each series has a field, a name and an ink.
function seriesOf(history, rows) {
  const series = [
    { field: "rating", name: "Rating", ink: RATING_INK },
    { field: "site_rating", name: history.siteRating, ink: "#d97706" },
    { field: "strength", name: "Strength", ink: "#8a94a0" },
  ];
  // Unrated games have no other estimate.
  if (rows.length <= FEW_GAMES || !hasAny(rows, "rating")) {
    series.push({ field: "game_rating", name: "One game alone", ink: "#93b4f5", isUnjoined: true });
  }
  return series.filter(each => hasAny(rows, each.field));
}

function pointsOf(rows, series) {
  return series.flatMap(({ field, name }) =>
    rows.filter(row => row[field] != null).map(row => ({ games: row.games, series: name, value: row[field] })));
}

// Return the band of one standard error. It covers the whole of the first and last games' columns,
// so that even one game has a band to show.
function bandOf(rows) {
  const band = rows.filter(row => row.rating_se != null)
    .map(row => ({ games: row.games, low: row.rating - row.rating_se, high: row.rating + row.rating_se }));
  if (!band.length) return band;
  const [first, last] = [band[0], band.at(-1)];
  return [{ ...first, games: first.games - 0.5 }, ...band, { ...last, games: last.games + 0.5 }];
}

function valueText(row, field) {
  if (row[field] == null) return "none";
  const error = row[`${field}_se`];
  return fixed(row[field]) + (error == null ? "" : ` ± ${error}`);
}

// A long history is thinned, so each column reaches halfway to its neighbours.
function hoverLayer(rows, series, x) {
  const values = rows.map((row, at) => ({
    from: (row.games + (rows[at - 1]?.games ?? row.games - 1)) / 2,
    to: (row.games + (rows[at + 1]?.games ?? row.games + 1)) / 2,
    game: [row.games, row.date, row.opponent && `against ${row.opponent}`].filter(Boolean).join(", "),
    ...Object.fromEntries(series.map(({ field }) => [field, valueText(row, field)])),
  }));
  const titles = { game: "Game", ...Object.fromEntries(series.map(({ field, name }) => [field, name])) };
  return { name: "hover", data: { values }, ...hoverColumns(x, titles) };
}

function formChart(rows, series, width) {
  const { x, params } = gamesAxis(rows, "games", "Games in order of play", width);
  const band = bandOf(rows);
  const joined = pointsOf(rows, series.filter(each => !each.isUnjoined));
  const unjoined = pointsOf(rows, series.filter(each => each.isUnjoined));
  const dots = rows.length <= FEW_GAMES ? [...unjoined, ...joined] : unjoined;

  const drawn = [...band, ...joined, ...unjoined].flatMap(point => [point.value, point.low, point.high]);
  const scale = ratingScale(drawn, LEAST_SPAN);
  const y = field => numeric(field, { title: null, scale, axis: { format: "d", tickCount: 6 } });
  const color = {
    field: "series",
    scale: { domain: series.map(each => each.name), range: series.map(each => each.ink) },
    legend: { title: null, orient: "top", columns: width < 520 ? 2 : 4, symbolType: "circle", symbolOpacity: 1 },
  };
  const layers = [
    { name: "band", data: { values: band }, mark: { type: "area", color: RATING_INK, opacity: 0.12 }, encoding: { x, y: y("low"), y2: { field: "high" } } },
    { name: "lines", data: { values: joined }, mark: { type: "line", strokeWidth: 1.5 }, encoding: { x, y: y("value"), color } },
    { name: "dots", data: { values: dots }, mark: { type: "circle", size: 50, opacity: 1 }, encoding: { x, y: y("value"), color } },
    hoverLayer(rows, series, x),
  ];
  return { params, layer: layers.filter(layer => layer.data.values.length) };
}

function chartCaption(rows, series) {
  const sentences = ["The chart has the figures after each game."];
  if (hasAny(rows, "rating_se")) sentences.push("The shaded band is the rating's ±.");
  if (series.some(each => each.isUnjoined)) sentences.push("The rating from one game alone is off by about 200 points.");
  return element("p", { className: "quiet notes" }, sentences.join(" "));
}

document.querySelectorAll(".chart").forEach((box, at) => {
  const rows = rowsOf(DATA[at].rows);
  const series = seriesOf(DATA[at], rows);
  if (!series.length) {
    box.append(element("p", { className: "quiet" }, "None of these games has a rating to draw."));
    return;
  }
  drawChart(box, { ...fitted(box, 300), ...formChart(rows, series, box.clientWidth) });
  box.after(chartCaption(rows, series));
});
