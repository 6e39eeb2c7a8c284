// Users' text only ever becomes a text node, and is never given to Plotly, which reads markup.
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
const CHART = { displayModeBar: false, responsive: true };
const FONT = { family: "system-ui, sans-serif", size: 12 };
