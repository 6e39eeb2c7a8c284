// What the scripts of every page share: making elements, writing numbers and drawing charts.

// Return a new element. Strings become text nodes, so a player's name is never read as markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(child => child != null));
  return made;
}

const byId = id => document.getElementById(id);
const cell = (content, className = "") => element("td", { className }, content);

// Return a row of headings. Those in `texts` stand over words, and the others over numbers.
function headings(names, texts = []) {
  const heading = name => element("th", { className: texts.includes(name) ? "text" : "" }, name);
  return element("tr", {}, ...names.map(heading));
}

// A wide table scrolls by itself, so that the page never scrolls sideways.
function table(className, head, rows) {
  const made = element("table", { className }, element("thead", {}, head), element("tbody", {}, ...rows));
  return element("div", { className: "wide" }, made);
}

function list(sentences, className = "") {
  return element("ul", { className }, ...sentences.map(text => element("li", {}, text)));
}

// Return a number as text. One that rounds to zero has no minus sign.
function fixed(value, digits = 0) {
  if (value == null) return "";
  const text = value.toFixed(digits);
  return Number(text) === 0 ? text.replace("-", "") : text;
}

const percent = share => (share == null ? "" : `${fixed(100 * share)}%`);

// Turn an object of equally long lists into a list of objects.
function rowsOf(columns) {
  const names = Object.keys(columns);
  const rowAt = at => Object.fromEntries(names.map(name => [name, columns[name][at]]));
  return columns[names[0]].map((_, at) => rowAt(at));
}

const CHART_STYLE = {
  font: "system-ui, sans-serif",
  view: { stroke: null },
  axis: {
    gridColor: "#e9ecef",
    labelColor: "#47525e",
    labelFontSize: 12,
    labelFlush: false,
    titleColor: "#47525e",
    titleFontSize: 12,
    titleFontWeight: "normal",
    titlePadding: 8,
  },
  legend: { labelColor: "#47525e", labelFontSize: 12 },
};

const numeric = (field, more = {}) => ({ field, type: "quantitative", ...more });

// A layer draws a mark for each row of its data, so a single mark needs a single row.
const once = (mark, encoding) => ({ data: { values: [{}] }, mark, encoding });

// Return the size of a chart that fills its container, axes and legend included.
function fitted(container, height) {
  return { width: container.clientWidth, height, autosize: { type: "fit", contains: "padding" } };
}

// Return the scale of an axis of ratings. It spans at least so many points, so that a rating that
// hardly moves looks steady, and no two ticks round to the same label.
function ratingScale(ratings, leastSpan = 100) {
  const known = ratings.filter(rating => rating != null);
  const lowest = Math.min(...known);
  const highest = Math.max(...known);
  const margin = Math.max(leastSpan - (highest - lowest), 0) / 2;
  return { domain: [lowest - margin, highest + margin], zero: false, nice: false, padding: 8 };
}

// Return an axis of games in order of play, and the parameters that it needs. `field` numbers the
// games. The labels are their dates, unless some are unknown or the same.
function gamesAxis(rows, field, title, width) {
  const mostTicks = Math.max(width / 130, 2);
  const step = Math.ceil(rows.length / mostTicks);
  const ticks = rows.filter((_, at) => at % step === 0);
  const distinctDates = new Set(ticks.map(row => row.date).filter(Boolean));
  const dated = distinctDates.size === ticks.length ? ticks : [];
  const dates = Object.fromEntries(dated.map(row => [row[field], row.date]));

  const numbers = rows.map(row => row[field]);
  const scale = { domain: [numbers[0] - 0.5, numbers.at(-1) + 0.5], zero: false, nice: false, padding: 8 };
  const axis = { values: ticks.map(row => row[field]), labelExpr: "dates[datum.value] || datum.value", grid: false };
  return { x: numeric(field, { title, scale, axis }), params: [{ name: "dates", value: dates }] };
}

// Return a layer of clear columns that take the clicks and hovers, so the pointer need not hit a line.
// A row's column spans `from` to `to` on the axis `x`. `titles` names the fields that a hover shows.
function hoverColumns(x, titles, cursor = "default") {
  const tooltip = Object.entries(titles).map(([field, title]) => ({ field, title }));
  return {
    mark: { type: "rect", fill: "transparent", cursor },
    encoding: { x: { ...x, field: "from" }, x2: { field: "to" }, tooltip },
  };
}

// Draw a Vega-Lite chart and return a promise of its view. A click on a mark calls `onClick` with its row.
// Keep users' text out of `spec`, but for its data: Vega evaluates some of its strings as expressions.
async function drawChart(container, spec, onClick = () => {}) {
  const options = { mode: "vega-lite", renderer: "svg", actions: false, config: CHART_STYLE };
  const { view } = await vegaEmbed(container, spec, options);
  view.addEventListener("click", (_, item) => {
    if (item?.datum) onClick(item.datum);
  });
  return view;
}
