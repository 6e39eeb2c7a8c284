// Return a new element. Strings become text nodes, so a player's name is never read as markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(child => child != null));
  return made;
}

const byId = id => document.getElementById(id);
const fixed = (value, digits = 0) => (value == null ? "" : value.toFixed(digits).replace(/^-(?=[0.]+$)/, ""));
const percent = share => (share == null ? "" : `${(100 * share).toFixed(0)}%`);
const cell = (content, className = "") => element("td", { className }, content);
const headings = (names, texts = []) =>
  element("tr", {}, ...names.map(name => element("th", { className: texts.includes(name) ? "text" : "" }, name)));
// A wide table scrolls by itself, so that the page never scrolls sideways.
const table = (className, head, rows) => element("div", { className: "wide" },
  element("table", { className }, element("thead", {}, head), element("tbody", {}, ...rows)));
const list = (sentences, className = "") => element("ul", { className }, ...sentences.map(text => element("li", {}, text)));
// Turn an object of equally long lists into a list of objects.
const rowsOf = columns => Object.values(columns)[0].map((_, at) =>
  Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[at]])));

const CHART_STYLE = {
  font: "system-ui, sans-serif",
  view: { stroke: null },
  axis: { gridColor: "#e9ecef", labelColor: "#47525e", labelFontSize: 12, labelFlush: false,
    titleColor: "#47525e", titleFontSize: 12, titleFontWeight: "normal", titlePadding: 8 },
  legend: { labelColor: "#47525e", labelFontSize: 12 },
};
const numeric = (field, more = {}) => ({ field, type: "quantitative", ...more });
// A layer draws a mark for each row of its data, so a single mark needs a single row.
const once = (mark, encoding) => ({ data: { values: [{}] }, mark, encoding });

const fitted = (container, height) => ({ width: container.clientWidth, height, autosize: { type: "fit", contains: "padding" } });

// Return an axis of games in order of play. A label is the date of its game, if it has one.
function gamesAxis(rows, field, title, width) {
  const step = Math.ceil(rows.length / Math.max(width / 130, 2)), ticks = rows.filter((_, at) => at % step === 0);
  const isDated = new Set(ticks.map(row => row.date)).size === ticks.length && ticks.every(row => row.date);
  const dates = Object.fromEntries(isDated ? ticks.map(row => [row[field], row.date]) : []);
  const axis = { values: ticks.map(row => row[field]), labelExpr: "dates[datum.value] || datum.value", grid: false };
  return { x: numeric(field, { title, scale: { zero: false, nice: false, padding: 14 }, axis }), params: [{ name: "dates", value: dates }] };
}

// Draw a Vega-Lite chart and return a promise of its view. A click on a mark calls `onClick` with its row.
// Keep users' text out of `spec`: Vega evaluates some of its strings as expressions.
async function drawChart(container, spec, onClick = () => {}) {
  const { view } = await vegaEmbed(container, spec, { mode: "vega-lite", renderer: "svg", actions: false, config: CHART_STYLE });
  view.addEventListener("click", (_, item) => item?.datum && onClick(item.datum));
  return view;
}
