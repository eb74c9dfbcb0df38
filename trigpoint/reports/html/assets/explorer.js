// The threshold explorer. Users' text only ever goes into text nodes and attributes.
const COLOURS = ["#1f5a96", "#c25700", "#00795f", "#8e4a9e", "#566170", "#a3324d"];
const DASHES = ["", "7 3", "2 3", "10 3 2 3", "4 4", "12 3"];
const INDENT = "    ";  // that of a check's keys in a plan

function make(tag, attributes = {}, ...children) {
  const drawn = ["svg", "path", "text", "circle"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const tenths = (value) => (100 * value).toFixed(1);
const percent = (rate) => (rate ? `${tenths(rate.value)}%` : "undefined");
const whole = (count) => count.toLocaleString("en");
const yamlText = (text) => JSON.stringify(text).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff-\uffff]/g, (char) => "\\u" + char.charCodeAt(0).toString(16).padStart(4, "0"));
const lookOf = (place) => (place < 0 ? { stroke: "#c3c9d1", "stroke-width": 1 } : { stroke: COLOURS[place], "stroke-dasharray": DASHES[place], "stroke-width": 2 });
const swatch = (group) => make("svg", { class: "swatch", viewBox: "0 0 24 8", "aria-hidden": "true" }, make("path", { d: "M0 4H24", ...lookOf(group.place) }));

function explore(root) {
  const data = JSON.parse(root.querySelector("script").textContent), { edges } = data;
  const part = (name) => root.querySelector(`[data-part="${name}"]`);
  const last = edges.length - 1;
  // The first edge may lie far below the rest, under a few outliers.
  const first = last > 2 && edges[1] - edges[0] > 3 * (edges[last] - edges[1]) / (last - 1) ? 1 : 0;
  let attribute, separate, common, across, marks, waiting = false;
  const cut = (group) => (separate ? group.at : common);

  // One threshold for everyone is kept when the groups change. Those of single groups belong to their attribute.
  function choose() {
    attribute = data.attributes[part("attribute").value];
    common ??= data.start;
    const ranked = attribute.groups.toSorted((a, b) => b.breached - a.breached || b.rows - a.rows).slice(0, COLOURS.length);
    const leading = attribute.groups.filter((group) => ranked.includes(group));
    for (const group of attribute.groups) {
      group.place = leading.indexOf(group);
      group.at ??= group.start;
      group.survival ??= edges.map((_, at) => rateOf("selection_rate", [tallyAt(group, at)])?.value ?? 0);
    }
    const others = attribute.groups.length - leading.length;
    const keys = [...leading, ...(others ? [{ place: -1, label: `${whole(others)} more` }] : [])];
    part("legend").replaceChildren(...keys.map((group) => make("li", {}, swatch(group), group.label)));
    part("separate").checked = separate = attribute.chosen ?? attribute.separate;
    arrange();
  }

  function reset() {
    common = attribute.chosen = undefined;
    for (const group of attribute.groups) group.at = undefined;
    choose();
  }

  function slider(label, read, write) {
    const input = make("input", { type: "range", min: 0, max: last, autocomplete: "off", "aria-label": `Threshold for ${label.at(-1)}` });
    const output = make("b"), row = make("div", { class: "slider" }, make("span", {}, ...label), input, output);
    input.addEventListener("input", () => { write(input.valueAsNumber); moved(); });
    row.refresh = () => {
      input.value = read();
      input.setAttribute("aria-valuetext", output.textContent = edges[read()]);
    };
    return row;
  }

  function arrange() {
    const own = (group) => slider([swatch(group), group.label], () => group.at, (at) => { group.at = at; });
    part("sliders").replaceChildren(...(separate ? attribute.groups.map(own) : [slider(["everyone"], () => common, (at) => { common = at; })]));
    part("sliders").classList.toggle("single", !separate);
    drawCurves();
    update();
  }

  function drawCurves() {
    const chart = part("curves"), width = Math.max(280, chart.parentNode.clientWidth), height = Math.min(290, width * 0.6);
    across = (score) => 42 + (width - 56) * Math.max(0, score - edges[first]) / (edges[last] - edges[first]);
    const down = (share) => 10 + (height - 36) * (1 - share), nodes = [];
    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
      nodes.push(make("path", { d: `M42 ${down(share)}H${width - 14}`, stroke: share ? "#e4e7eb" : "#b9c0c9" }));
      nodes.push(make("text", { x: 36, y: down(share) + 4, "text-anchor": "end" }, `${share * 100}%`));
    }
    const rough = (edges[last] - edges[first]) / (width < 480 ? 5 : 6), power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((digit) => digit * power >= rough);
    for (let count = 0, from = Math.ceil(edges[first] / step); count < 8 && (from + count) * step <= edges[last] + step / 1e6; count++) {
      const score = Number(((from + count) * step).toPrecision(12));
      nodes.push(make("text", { x: across(score), y: height - 8, "text-anchor": across(score) > width - 30 ? "end" : "middle" }, score));
    }
    const groups = attribute.groups.toSorted((a, b) => a.place - b.place);
    for (const group of groups) {
      const points = group.survival.map((share, at) => `${across(edges[at]).toFixed(1)} ${down(share).toFixed(1)}`);
      nodes.push(make("path", { d: `M${points.join("L")}`, fill: "none", ...lookOf(group.place) }));
    }
    const line = make("path", { stroke: "#1b2430", "stroke-dasharray": "2 2" });
    const dots = groups.map(({ place }) => make("circle", { r: place < 0 ? 2.5 : 5, fill: COLOURS[place] ?? "#8a94a1", stroke: "#fff" }));
    chart.setAttribute("viewBox", `0 0 ${width} ${height}`);
    chart.replaceChildren(...nodes, line, ...dots);
    marks = () => {
      const cuts = new Set(groups.filter(({ place }) => place >= 0).map(cut));
      line.setAttribute("d", [...cuts].map((at) => `M${across(edges[at])} ${down(1)}V${down(0)}`).join(""));
      groups.forEach((group, index) => {
        dots[index].setAttribute("cx", across(edges[cut(group)]));
        dots[index].setAttribute("cy", down(group.survival[cut(group)]));
      });
    };
    marks();
  }

  function drag(event) {
    if (separate || event.buttons !== 1) return;
    const chart = part("curves"), box = chart.getBoundingClientRect();
    const x = (event.clientX - box.left) * chart.viewBox.baseVal.width / box.width;
    const distance = (at) => Math.abs(across(edges[at]) - x);
    common = edges.reduce((best, _, at) => (distance(at) < distance(best) ? at : best), 0);
    moved();
  }

  // With hundreds of groups an update outlasts a frame, and a drag must not queue one for every pixel.
  function moved() {
    if (attribute.groups.length <= 100) return update();
    if (!waiting) requestAnimationFrame(() => { waiting = false; update(); });
    waiting = true;
  }

  function update() {
    const tallies = attribute.groups.map((group) => tallyAt(group, cut(group)));
    const parties = tallies.filter((_, index) => attribute.groups[index].name !== null), gaps = {};
    for (const tile of root.querySelectorAll("[data-gap]")) {
      const { gap: name, metrics } = tile.dataset;
      showGap(tile, gaps[name] = metrics ? gapOf(metrics.split(" "), parties) : attribute.calibration);
    }
    for (const row of part("sliders").children) row.refresh();
    marks();
    const selected = rateOf("selection_rate", tallies), accuracy = rateOf("accuracy", tallies);
    const count = (...states) => whole(total(tallies, states, "n"));
    part("summary").textContent = `${count(...RATES.selection_rate[0])} of ${count(...RATES.selection_rate[1])} selected (${percent(selected)}).`
      + (accuracy ? ` Accuracy ${percent(accuracy)}. ${data.errors.map(([state, words]) => `${words}: ${count(state)}.`).join(" ")}` : "");
    warn(selected?.value, gaps.demographic_parity_difference);
    part("people").replaceChildren(...attribute.groups.map((group, index) => rowOf(group, tallies[index])));
    const bases = parties.map((tally) => rateOf("base_rate", [tally])).filter(Boolean).sort((a, b) => a.value - b.value);
    part("bases").textContent = bases.length > 1 ? `Here they run from ${percent(bases[0])} to ${percent(bases.at(-1))}.` : "";
    part("plan").replaceChildren(...planLines().flatMap((line) => [INDENT, ...line, "\n"]));
    part("copied").textContent = "";
  }

  function showGap(tile, gap) {
    const lacking = gap?.reason?.startsWith("withheld") ? "withheld" : "undefined";
    const known = gap && gap.value !== null, [low, high] = known ? gap.ci : [0, 0];
    tile.dataset.figure = JSON.stringify(known ? gap : null);
    tile.querySelector("b").textContent = known ? tenths(gap.value) : lacking;
    tile.querySelector("b").className = known ? "" : "missing";
    tile.querySelector(".range").textContent = known ? `${tenths(low)} to ${tenths(high)}` : gap?.reason ?? "needs the rate in two groups";
    tile.querySelector(".flag").textContent = known && !gap.certain ? "not certain" : "";
    const bar = tile.querySelector(".bar");
    bar.style.cssText = known ? `--low:${100 * low}%;--high:${100 * Math.min(1, high)}%;--value:${100 * gap.value}%` : "visibility:hidden";
    bar.classList.toggle("unsure", known && !gap.certain);
  }

  function warn(share, parity) {
    const { few, most, small } = data.limits, close = parity !== null && parity.value < small, none = share === 0 || share === 1;
    const who = share < few ? "nobody" : "everybody";
    part("warning").hidden = !(none || (close && (share < few || share > most)));
    part("warning").querySelector("p").textContent = `${none ? who[0].toUpperCase() + who.slice(1) : `Almost ${who}`} is selected `
      + `(${tenths(share)}%), which by itself keeps the gaps small. They do not show a fair model.`;
  }

  function rowOf(group, tally) {
    const count = (...states) => whole(total([tally], states, "n")), rate = (metric) => percent(rateOf(metric, [tally]));
    const cells = [[edges[cut(group)]], [rate("selection_rate"), `${count(...RATES.selection_rate[0])} of ${whole(group.rows)}`]];
    if (data.labelled) {
      cells.push(...data.errors.map(([state]) => [count(state), `of ${count(...(state === "fn" ? SIDES.positive : SIDES.negative))}`]));
      cells.push(...["tpr", "fpr", "ppv", "accuracy"].map((metric) => [rate(metric)]));
    }
    const names = [...root.querySelectorAll("thead th")].map((heading) => heading.textContent);
    const cell = ([value, detail], index) => make("td", { "data-name": names[index + 1] }, make("b", {}, value), ...(detail ? [" ", make("small", {}, detail)] : []));
    const note = group.name === null && attribute.name !== null ? "no part of a gap" : group.rows < data.limits.thin ? "thin" : "";
    const flags = [note && make("em", { class: "flag" }, note), group.breached && make("em", { class: "flag bad" }, "breached a rule")];
    return make("tr", {}, make("th", { scope: "row" }, make("bdi", {}, group.label), ...flags.filter(Boolean).flatMap((flag) => [" ", flag])), ...cells.map(cell));
  }

  function planLines() {
    if (!separate) return [[`threshold: ${edges[common]}`]];
    const rest = attribute.groups.find((group) => group.name === null), named = attribute.groups.filter((group) => group !== rest);
    const quoted = (name) => make("bdi", {}, yamlText(name));
    const lines = named.map((group) => ["    ", quoted(group.name), `: ${edges[group.at]}`]);
    return [[`threshold: ${edges[rest ? rest.at : common]}  # for any other row`], ...(lines.length ? [["thresholds:"], ["  ", quoted(attribute.name), ":"], ...lines] : [])];
  }

  part("attribute").addEventListener("change", choose);
  part("reset").addEventListener("click", reset);
  part("copy").addEventListener("click", () => {
    getSelection().selectAllChildren(part("plan"));
    // Unlike the clipboard API, this also works from a file and in a notebook's frame.
    part("copied").textContent = document.execCommand("copy") ? "Copied." : "Selected: copy them with the keyboard.";
  });
  part("separate").addEventListener("change", () => {
    separate = attribute.chosen = part("separate").checked;
    if (separate) for (const group of attribute.groups) group.at = common;
    arrange();
  });
  for (const name of ["pointerdown", "pointermove"]) part("curves").addEventListener(name, drag);
  addEventListener("resize", drawCurves);
  root.hidden = false;
  choose();
}
