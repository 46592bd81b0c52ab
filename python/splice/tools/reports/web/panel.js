// The panel: a summary, and the details of the selection.

const LISTED = 6; // Entries in a section, before the rest are folded away.

const heading = (text) => make("h2", "", text);
const line = (text, classes = "") => make("p", classes, text);

// A line of the panel. With a `row`, clicking it selects that row.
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

// Kernels of one kind on one vendor, the slowest first. Clicking the entry selects the slowest.
function kindEntry(own) {
  const ms = sum(own, (kernel) => kernel.ms);
  const small = `${time(ms)} in ${counted(own.length, "kernel")} on ${vendorOf(own[0])}`;
  return entry(own[0].rows[0], own[0].kinds, percent(ms), small);
}

function drawSummary() {
  const slowest = [...kernels].sort((a, b) => b.ms - a.ms);
  const kinds = [...grouped(slowest, (k) => `${vendorOf(k)} ${k.kinds}`).values()].sort(
    (a, b) => sum(b, (k) => k.ms) - sum(a, (k) => k.ms),
  );
  const peak = operators.find((row) => row.live === peakLive);
  const isVirtual = kernels.length && partitions.some((partition) => partition.virtual);
  byId("summary").append(
    ...section("Vendors", [...grouped(partitions, (partition) => partition.vendor)], vendorEntry),
    ...section("Placement", facts.placement, (words) => line(words)),
    ...section("Time by kind of operator", kinds.length < kernels.length ? kinds : [], kindEntry),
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
  if (!partition) {
    const side = (row.role === "input" ? "Input" : "Output") + (row.names.length > 1 ? "s" : "");
    return [heading(`${side} ${row.label}`), ...tensors];
  }
  const isAlike = (other) => other.index === row.index && other.label === row.label;
  const alike = partition.operators.filter(isAlike).length; // Placement sums a loop's iterations.
  const turns = alike > 1 ? `, for ${alike} like this` : "";
  const kernelEntry = (kernel) =>
    entry(
      kernel.rows[0],
      kernel.name,
      time(kernel.ms),
      percent(kernel.ms) + (kernel.rows.length > 1 ? `, for ${indicesOf(kernel)} together` : ""),
    );
  return [
    heading(`#${row.index} ${row.label} ${row.node}`.trim()),
    line(
      `On ${partition.vendor}, in partition ${row.partition}. ${row.exact ? "Exact" : "Not exact"}` +
        `${row.precision ? `, in ${row.precision}` : ""}.`,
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
