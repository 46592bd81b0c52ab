// Draws the facts that page.py gathers. Names are only ever appended as text.
"use strict";

const byId = (id) => document.getElementById(id);
const facts = JSON.parse(byId("facts").textContent);
const { rows, values, partitions, kernels, copies } = facts;

const ROW = 24; // As --row in page.css.
const COLOURS = 8;
const LISTED = 6;

// ---- Words and elements ----

const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const most = (items, of) => items.reduce((best, item) => Math.max(best, of(item)), 0);
const counted = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
const typeOf = (value) => `${value.type} ${value.shape.join("×") || "scalar"}`;

function scaled(amount, units) {
  let unit = 0;
  for (; amount >= 999.5 && unit < units.length - 1; unit++) amount /= 1000;
  return `${Number(amount.toPrecision(3))} ${units[unit]}`;
}
const size = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB"]);
const time = (ms) => scaled(Math.round(ms * 1e6), ["ns", "µs", "ms", "s"]);

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  element.className = classes;
  element.append(...children);
  return element;
}

function draw(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  element.textContent = text;
  return parent.appendChild(set(element, attributes));
}

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// ---- What follows from the facts ----

const vendors = [...new Set(partitions.map((partition) => partition.vendor))];
const colourOf = (row) => partitions[row?.partition]?.colour ?? "";
const operators = rows.filter((row) => row.role === "operator");
const totalMs = sum(kernels, (kernel) => kernel.ms);
const percent = (ms) => `${((100 * ms) / (totalMs || 1)).toFixed(1)}%`;
const endName = (n) => (partitions[n] ? `${partitions[n].vendor} (${n})` : "the application");

for (const partition of partitions) {
  const colour = `v${vendors.indexOf(partition.vendor) % COLOURS}`;
  Object.assign(partition, { colour, operators: [], entering: new Set(), copies: [], ms: 0 });
}
for (const value of values) value.readers = [];
rows.forEach((row, at) => {
  Object.assign(row, { at, kernels: [], ms: 0 });
  row.reads = row.reads.map((index) => values[index]);
  row.writes = row.writes.map((index) => values[index]);
  const partition = partitions[row.partition];
  if (row.role === "cut") partition.heading = row;
  if (row.role === "operator") partition.operators.push(row);
  for (const value of row.reads) {
    value.readers.push(row);
    if (value.writer && value.writer.partition !== row.partition) partition?.entering.add(value);
  }
  for (const value of row.writes) value.writer = row;
});
for (const copy of copies) partitions[copy.destination ?? copy.source]?.copies.push(copy);
for (const kernel of kernels) {
  kernel.rows = kernel.rows.map((at) => rows[at]);
  for (const row of kernel.rows) {
    row.kernels.push(kernel);
    row.ms += kernel.ms / kernel.rows.length; // To draw with. No such share is printed.
    partitions[row.partition].ms += kernel.ms / kernel.rows.length;
  }
}
const isShared = (row) => row.kernels.some((kernel) => kernel.rows.length > 1);
const ledMs = (row) => sum(row.kernels, (kernel) => (kernel.rows[0] === row ? kernel.ms : 0));
const peakLive = most(operators, (row) => row.live);
const longestMs = most(operators, (row) => sum(row.kernels, (kernel) => kernel.ms));

function indicesOf({ rows: [first, ...others] }) {
  const last = most(others, (row) => row.index);
  return last > first.index ? `#${first.index}…${last}` : `#${first.index}`;
}

// ---- The list of operators, with the graph beside it ----

function meter(share, ...words) {
  const element = make("span", "meter", ...words);
  element.style.setProperty("--share", `${100 * (share || 0)}%`);
  return element;
}

function timeCell(row) {
  const [kernel] = row.kernels;
  if (!kernel) return make("span", "meter faint", kernels.length ? "no kernel" : "");
  if (!row.kernels.some((each) => each.rows[0] === row)) {
    const { index } = kernel.rows[0];
    return make("span", "meter faint", index === row.index ? "with one above" : `with #${index}`);
  }
  const sharers = isShared(row) ? ` for ${most(row.kernels, (each) => each.rows.length)}` : "";
  return meter(ledMs(row) / longestMs, time(ledMs(row)), make("span", "faint", sharers));
}

function cutCells(row) {
  const partition = partitions[row.partition];
  const entering = [...partition.entering];
  const words = [
    `partition ${row.partition}`,
    counted(partition.operators.length, "operator"),
    kernels.length && time(partition.ms),
    entering.length &&
      `takes ${counted(entering.length, "tensor")}, ${size(sum(entering, (v) => v.bytes))}`,
  ];
  const { length } = partition.copies;
  const copied = `${counted(length, "copy", "copies")}, ${size(sum(partition.copies, (c) => c.bytes))}`;
  return [
    make(
      "span",
      "words",
      make("b", "", partition.vendor),
      partition.virtual ? " (virtual)" : "",
      ` · ${words.filter(Boolean).join(" · ")}`,
      length ? " · " : "",
      make("span", "warn", length ? copied : ""),
    ),
  ];
}

function operatorCells(row) {
  return [
    make("span", "number faint", String(row.index)),
    make("span", "", row.label),
    make("span", "wide faint", row.writes.map(typeOf).join(", ")),
    timeCell(row),
    meter(row.live / peakLive, size(row.live)),
    set(make("span", "wide faint", row.why), { title: row.why }),
  ];
}

function portCells(row) {
  return [
    make("span", "number faint", row.role === "input" ? "in" : "out"),
    make("i", "", row.label),
    make("span", "wide faint", typeOf(row.reads[0] ?? row.writes[0])),
  ];
}

function drawList() {
  const cells = { cut: cutCells, operator: operatorCells, input: portCells, output: portCells };
  for (const row of rows) {
    const classes = `row ${row.role} ${colourOf(row)}`;
    row.element = make("div", classes, make("span", ""), ...cells[row.role](row));
    row.element.onclick = () => choose(row === chosen ? null : row);
    byId("rows").append(row.element);
  }
}

function drawGraph() {
  const lanes =
    1 +
    Math.max(
      most(rows, (row) => row.lane),
      most(values, (value) => value.lane),
    );
  const pitch = Math.min(18, 220 / lanes);
  const width = Math.max(64, 26 + lanes * pitch);
  const x = (lane) => (22 + lane * pitch).toFixed(1);
  const y = (row) => (row.at + 0.5) * ROW;
  const graph = set(byId("graph"), { width, height: rows.length * ROW });
  byId("list").style.setProperty("--graph", `${width}px`);
  graph.style.setProperty("--stroke", Math.min(1.8, pitch / 2.5));

  // A line leaves its writer for the tensor's lane, and leaves that for each reader.
  for (const value of values.filter((each) => each.writer)) {
    const { writer } = value;
    const lane = x(value.lane);
    let [from, top] = [`${x(writer.lane)} ${y(writer)}`, y(writer)];
    value.lines = value.readers.map((reader) => {
      const bend = y(reader) - ROW / 2;
      const d =
        `M${from}Q${lane} ${top} ${lane} ${Math.min(bend, top + ROW / 2)}V${bend}` +
        `Q${lane} ${y(reader)} ${x(reader.lane)} ${y(reader)}`;
      [from, top] = [`${lane} ${bend}`, bend];
      const crosses = reader.partition !== writer.partition ? "crosses" : "";
      return draw(graph, "path", { d, class: `${colourOf(writer)} ${crosses}` });
    });
  }
  for (const row of rows.filter((each) => each.role !== "cut")) {
    const [r, classes] =
      row.role === "operator" ? [pitch < 8 ? 4 : 5.5, colourOf(row)] : [4, "port"];
    draw(graph, "circle", { cx: x(row.lane), cy: y(row), r, class: classes });
  }
}

// ---- The overview: the whole model at the width of the window ----

const BANDS = { vendor: [0, 16], time: [22, 52], memory: [82, 52] }; // Top and height.
const BOTTOM = 134;
const overview = {};

function drawOverview() {
  const chart = byId("chart");
  chart.replaceChildren();
  const width = chart.clientWidth;
  const byTime = byId("axis").value === "time";
  const step = (row) => (row.role !== "operator" ? 0 : byTime ? row.ms : 1);
  const scale = width / (sum(rows, step) || 1);
  let x = 0;
  for (const row of rows) [row.left, row.right] = [x, (x += step(row) * scale)];

  const bars = (band, members, shareOf, classes, gap) => {
    const [top, height] = BANDS[band];
    const shapes = members
      .filter((row) => shareOf(row) > 0)
      .map((row) => {
        const across = row.right - row.left;
        const drawn = across > 4 ? across - gap : Math.max(across, 1.5);
        return `M${row.left} ${top + height}v${-Math.max(0.5, shareOf(row) * height)}h${drawn}V${top + height}z`;
      });
    draw(chart, "path", { d: shapes.join(""), class: `bar ${classes}` });
  };
  // The rarest vendor is drawn last, so that one operator among thousands still shows.
  const shares = [...grouped(operators, colourOf)].sort((a, b) => b[1].length - a[1].length);
  const timeShare = (row) => sum(row.kernels, (kernel) => kernel.ms) / longestMs;
  for (const [colour, members] of shares) {
    bars("vendor", members, () => 1, colour, 0);
    bars(
      "time",
      members.filter((row) => !isShared(row)),
      timeShare,
      `time ${colour}`,
      1,
    );
    bars("time", members.filter(isShared), timeShare, `time shared ${colour}`, 0);
    bars("memory", members, (row) => row.live / peakLive, `live ${colour}`, 0);
  }
  for (const [top, height] of [BANDS.time, BANDS.memory]) {
    draw(chart, "path", { d: `M0 ${top + height + 0.5}H${width}`, class: "base" });
  }
  for (const { operators: own, vendor } of partitions.filter((each) => each.operators.length)) {
    const [left, across] = [own[0].left, own.at(-1).right - own[0].left];
    if (left > 0 && partitions.length < width / 20 && across > 4) {
      draw(chart, "path", { d: `M${left} 0V${BOTTOM}`, class: "edge" });
    }
    if (across > 8 * vendor.length + 8)
      draw(chart, "text", { x: left + 5, y: 12, class: "name" }, vendor);
  }
  drawAxis(chart, width, byTime);
  overview.hits = draw(chart, "path", { class: "hit" });
  overview.window = draw(chart, "rect", { y: 0.5, height: BOTTOM, class: "window" });
  overview.cursor = draw(chart, "path", { class: "cursor" });
  byId("scales").replaceChildren(
    scaleLabel("vendor", "Vendor", ""),
    scaleLabel("time", "Time", kernels.length ? `up to ${time(longestMs)}` : "not measured"),
    scaleLabel("memory", "Live tensors", `up to ${size(peakLive)}`),
  );
  markOverview();
}

function drawAxis(chart, width, byTime) {
  const end = byTime ? totalMs : operators.length;
  const least = Math.max((end * 90) / width, byTime ? 0 : 1);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= least);
  for (let at = 0; at < end - 0.4 * least; at += step) {
    const x = (at * width) / end;
    const text = byTime ? time(at) : `#${operators[at].index}`;
    draw(chart, "path", { d: `M${x + 0.5} ${BOTTOM}v14`, class: "base" });
    draw(chart, "text", { x: x + 4, y: BOTTOM + 14 }, text);
  }
}

function scaleLabel(band, name, scale) {
  const label = make("div", "", name, make("small", "", scale));
  label.style.top = `${BANDS[band][0] + (scale ? 14 : 0)}px`;
  return label;
}

// Shows which rows are in view, which were found, and which is chosen.
function markOverview() {
  const { scrollTop, clientHeight } = byId("list");
  const shown = rows.slice(scrollTop / ROW, (scrollTop + clientHeight) / ROW - 1);
  const isPart = shown.length > 0 && shown.length < rows.length;
  set(
    overview.window,
    isPart ? { x: shown[0].left, width: shown.at(-1).right - shown[0].left } : { width: 0 },
  );
  const middle = (row) => (row.left + row.right) / 2;
  set(overview.cursor, { d: chosen ? `M${middle(chosen)} 0V${BOTTOM}` : "" });
  set(overview.hits, { d: hits.map((row) => `M${middle(row) - 1} 17h2v4h-2z`).join("") });
}

// ---- The panel ----

const heading = (text) => make("h2", "", text);
const line = (text, classes = "") => make("p", classes, text);

// A line of the panel. With a `row`, it leads there.
function entry(row, text, figure, small = "") {
  const element = make(
    row ? "button" : "div",
    `entry ${colourOf(row)}`,
    make("span", "swatch"),
    make("span", "", text, make("small", "", small)),
    make("span", "", figure),
  );
  if (row) element.onclick = () => reveal(row);
  return element;
}

function section(title, items, describe) {
  if (!items.length) return [];
  const [first, rest] = [items.slice(0, LISTED), items.slice(LISTED)];
  const more = make("details", "", make("summary", "", `${rest.length.toLocaleString("en")} more`));
  more.addEventListener("toggle", () => rest.forEach((item) => more.append(describe(item))), {
    once: true,
  });
  return [heading(title), ...first.map(describe), ...(rest.length ? [more] : [])];
}

const valueEntry = (value, row) => entry(row, typeOf(value), size(value.bytes), value.name);

function copyEntry(copy) {
  const { heading: row } = partitions[copy.destination ?? copy.source] ?? {};
  const ends = `${endName(copy.source)} → ${endName(copy.destination)}`;
  return entry(row, ends, size(copy.bytes), [copy.tensor, copy.reason].filter(Boolean).join(": "));
}

function vendorEntry([vendor, own]) {
  const count = sum(own, (partition) => partition.operators.length);
  const share = `${counted(count, "operator")} in ${counted(own.length, "partition")}`;
  const device = own[0].device + (own[0].virtual ? " (virtual)" : "");
  const figure = kernels.length ? time(sum(own, (partition) => partition.ms)) : "";
  return entry(own[0].heading, make("b", "", vendor), figure, `${share} on ${device}`);
}

function drawSummary() {
  const slowest = [...kernels].sort((a, b) => b.ms - a.ms);
  const peak = operators.find((row) => row.live === peakLive);
  const isVirtual = kernels.length && partitions.some((partition) => partition.virtual);
  byId("summary").append(
    ...section("Vendors", [...grouped(partitions, (partition) => partition.vendor)], vendorEntry),
    ...section("Placement", facts.placement, (words) => line(words)),
    ...section("Slowest", slowest, (k) =>
      entry(k.rows[0], `${indicesOf(k)} ${k.kinds}`, percent(k.ms)),
    ),
    line(facts.note, "faint"),
    line(isVirtual ? "A virtual device's time says nothing of real hardware." : "", "faint"),
    heading("Memory"),
    peak ? entry(peak, `Most live tensors, at #${peak.index}`, size(peakLive)) : "",
    entry(null, "Arena", size(facts.arena)),
    entry(null, "Device buffers", size(facts.deviceBuffers)),
    ...section("Copies in each run", copies, copyEntry),
    ...section("Passed over", facts.passedOver, (reason) => line(reason, "faint")),
    ...section(
      "Resolved at load, or not needed",
      [...grouped(facts.idle, (each) => each.kind)],
      ([kind, own]) => entry(null, kind, String(own.length)),
    ),
  );
}

function detailsOf(row) {
  const partition = partitions[row.partition];
  if (row.role === "cut") {
    return [
      heading(`Partition ${row.partition}`),
      line(
        `${partition.vendor} on ${partition.device}, as ${partition.bytecode ? "bytecode" : "a graph view"}`,
      ),
      ...section("Takes", [...partition.entering], (value) => valueEntry(value, value.writer)),
      ...section("Copies", partition.copies, copyEntry),
    ];
  }
  const tensors = [
    ...section("Reads", row.reads, (value) => valueEntry(value, value.writer)),
    ...section("Writes", row.writes, (value) => valueEntry(value, value.readers[0])),
  ];
  if (!partition)
    return [heading(`${row.role === "input" ? "Input" : "Output"} ${row.label}`), ...tensors];
  const isAlike = (other) => other.index === row.index && other.label === row.label;
  const alike = partition.operators.filter(isAlike).length; // Placement adds up a loop's turns.
  const turns = alike > 1 ? `, for ${alike} like this` : "";
  const kernelEntry = (kernel) =>
    entry(
      kernel.rows[0],
      kernel.name,
      time(kernel.ms),
      percent(kernel.ms) + (kernel.rows.length > 1 ? `, for ${indicesOf(kernel)} together` : ""),
    );
  return [
    heading(`#${row.index} ${row.label}`),
    line(
      `On ${partition.vendor}, in partition ${row.partition}. ${row.exact ? "Exact" : "Not exact"}.`,
    ),
    line(`Constants: ${size(row.constants)}. Live tensors: ${size(row.live)}.`, "faint"),
    heading("Why here"),
    line(row.why),
    ...section(
      `${facts.tuned ? "Measured for placement" : "Estimated"}${turns}`,
      row.offers,
      ([vendor, ns]) => line(`${vendor}: ${time(ns / 1e6)}`),
    ),
    ...section("Kernels", row.kernels, kernelEntry),
    ...tensors,
  ];
}

// ---- Choosing and finding ----

let chosen = null;
let hits = [];

function light(row, isLit) {
  if (!row) return;
  row.element.classList.toggle("chosen", isLit);
  const upTo = (value) => value.lines?.slice(0, value.readers.lastIndexOf(row) + 1) ?? [];
  for (const path of [...row.reads.flatMap(upTo), ...row.writes.flatMap((value) => value.lines)]) {
    path.classList.toggle("lit", isLit);
  }
}

function choose(row) {
  light(chosen, false);
  light((chosen = row), true);
  byId("details").replaceChildren(...(row ? detailsOf(row) : []));
  byId("details").parentElement.scrollTop = 0;
  markOverview();
}

function reveal(row) {
  if (!row) return;
  const list = byId("list");
  const top = row.at * ROW;
  if (top < list.scrollTop || top + 2 * ROW > list.scrollTop + list.clientHeight) {
    list.scrollTop = top - list.clientHeight / 2;
  }
  choose(row);
}

// "#12" finds an operator by its index. Anything else is looked for in its names and its reason.
function find() {
  const wanted = byId("search").value.trim().toLowerCase();
  const words = (row) => [
    row.label,
    row.why,
    partitions[row.partition]?.vendor,
    ...row.writes.map((value) => value.name),
    ...row.kernels.map((kernel) => kernel.name),
  ];
  const matches = (row) =>
    /^#\d+$/.test(wanted)
      ? `#${row.index}` === wanted
      : row.role !== "cut" && words(row).some((word) => word?.toLowerCase().includes(wanted));
  for (const row of hits) row.element.classList.remove("hit");
  hits = wanted ? rows.filter(matches) : [];
  for (const row of hits) row.element.classList.add("hit");
  byId("found").textContent = wanted ? `${hits.length.toLocaleString("en")} found` : "";
  if (hits.length) reveal(hits[0]);
  else choose(null);
}

function point(event) {
  if (event.buttons !== 1) return;
  const x = event.clientX - byId("chart").getBoundingClientRect().left;
  reveal(operators.find((row) => row.right > x) ?? operators.at(-1));
}

function press(event) {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") choose(null);
  if (event.key === "Enter" && event.target === byId("search")) {
    reveal(hits.at((hits.indexOf(chosen) + (event.shiftKey ? -1 : 1)) % hits.length));
  }
  if (move && event.target !== byId("axis")) {
    event.preventDefault();
    reveal(rows[chosen ? chosen.at + move : Math.ceil(byId("list").scrollTop / ROW)]);
  }
}

document.title = `${facts.title} · Splice`;
byId("title").textContent = facts.title;
byId("totals").textContent = [
  `${counted(operators.length, "operator")} in ${counted(partitions.length, "partition")}`,
  kernels.length && `${time(totalMs)} in kernels`,
  copies.length ? `${size(sum(copies, (copy) => copy.bytes))} copied in each run` : "no copies",
]
  .filter(Boolean)
  .join(" · ");
byId("axis").disabled = !totalMs;
drawList();
drawGraph();
drawSummary();
drawOverview();
window.onresize = byId("axis").onchange = drawOverview;
byId("list").onscroll = markOverview;
byId("search").oninput = find;
byId("chart").onpointerdown = byId("chart").onpointermove = point;
document.onkeydown = press;
