const LINES = [["rating", "Rating", "#1d4ed8"], ["elo", "Elo", "#d97706"], ["strength", "Strength", "#8a94a0"]];

function formChart(section, width) {
  const rows = rowsOf(section.rows), { x, params } = gamesAxis(rows, "games", "Games in order of play", width);
  const lines = LINES.filter(([name]) => rows.some(row => row[name] != null));
  const values = lines.flatMap(([name, series]) => rows.map(row => ({ games: row.games, series, value: row[name] })));
  const band = rows.filter(row => row.rating_se != null).map(row => ({ games: row.games, low: row.rating - row.rating_se, high: row.rating + row.rating_se }));
  const y = field => numeric(field, { title: null, scale: { zero: false }, axis: { format: "d", tickCount: 6 } });
  const color = { field: "series", scale: { domain: lines.map(line => line[1]), range: lines.map(line => line[2]) }, legend: { title: null, orient: "top" } };
  const tooltip = [["games", "Game"], ["date", "Date"], ["opponent", "Opponent"], ...lines].map(([field, title]) => ({ field, title }));
  return { params, layer: [
    { name: "band", data: { values: band }, mark: { type: "area", color: LINES[0][2], opacity: 0.15 }, encoding: { x, y: y("low"), y2: { field: "high" } } },
    { name: "lines", data: { values }, mark: { type: "line", strokeWidth: 1.5, point: rows.length < 30 }, encoding: { x, y: y("value"), color } },
    { data: { values: rows }, mark: { type: "rule", strokeWidth: Math.max(width / rows.length, 2), color: "transparent" }, encoding: { x, tooltip } },
  ] };
}

document.querySelectorAll(".chart").forEach((box, at) =>
  DATA[at].games && drawChart(box, { ...fitted(box, 300), ...formChart(DATA[at], box.clientWidth) }));
