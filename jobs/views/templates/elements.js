// Return a new element. Strings become text nodes, so a player's name is never read as markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(child => child != null));
  return made;
}

const fixed = (value, digits = 0) => (value == null ? "" : value.toFixed(digits).replace(/^-(?=[0.]+$)/, ""));
const percent = share => (share == null ? "" : `${(100 * share).toFixed(0)}%`);
const cell = (content, className = "") => element("td", { className }, content);
const headings = (names, texts = []) =>
  element("tr", {}, ...names.map(name => element("th", { className: texts.includes(name) ? "text" : "" }, name)));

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

// Draw a Vega-Lite chart and return a promise of its view. A click on a mark calls `onClick` with its row.
// Keep users' text out of `spec`: Vega evaluates some of its strings as expressions.
async function drawChart(container, spec, onClick) {
  const { view } = await vegaEmbed(container, spec, { mode: "vega-lite", renderer: "svg", actions: false, config: CHART_STYLE });
  view.addEventListener("click", (_, item) => item?.datum && onClick(item.datum));
  return view;
}
