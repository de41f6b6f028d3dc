// Draws the grid of cells by nights from the JSON that html_grid.cpp writes. Only the squares in view exist, so
// scrolling and filtering cost the same at any size. Text enters the page through textContent alone.
"use strict";

/**
 * A run. The state, verdict and remarks are numbers into GridData.texts, and the links into GridData.links.
 * @typedef {[night: number, state: number, verdict: number, thousandths: number | null, id: string,
 *            remarks: number, links: number[]]} GridRun
 * @typedef {{name: string, keywords: string, flaky: string, runs: GridRun[]}} GridRow The last run is the reported one.
 * @typedef {{nights: string[], rows: GridRow[], texts: string[], links: [text: string, address: string][]}} GridData
 * @typedef {{row: GridRow, number: number, words: string, state: string, section: HTMLElement | null}} Cell
 */

/** @type {Record<string, {sign: string, tone: string, meaning: string}>} */
const STATES = {
  pass: { sign: "✓", tone: "pass", meaning: "passed" },
  fail: { sign: "✕", tone: "fail", meaning: "failed" },
  unknown: { sign: "?", tone: "warn", meaning: "no verdict" },
  quarantined: { sign: "Q", tone: "held", meaning: "quarantined" },
  drift: { sign: "~", tone: "pass", meaning: "passed, but drifted" },
  mixed: { sign: "±", tone: "pass", meaning: "failed, then passed" },
};
const SQUARE = 24; // Pixels, as --square in report.css.
const DATES = 40; // As --dates.
const STRIDE = 4; // What is drawn grows and moves by so many squares at a time.
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/**
 * @param {string} tag
 * @param {Record<string, string | number | boolean>} attributes
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function part(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * @param {GridRun} run
 * @returns {string} Empty for a run with no score.
 */
function score(run) {
  return run[3] === null ? "" : (run[3] / 1000).toFixed(3);
}

/**
 * @param {number} value
 * @param {number} count
 * @returns {number} The nearest index into a list of that length.
 */
function clamp(value, count) {
  return Math.max(0, Math.min(value, count - 1));
}

class Grid {
  /** @param {GridData} data */
  constructor(data) {
    this.data = data;
    this.view = part("grid");
    this.filter = /** @type {HTMLInputElement} */ (part("filter"));
    this.show = /** @type {HTMLSelectElement} */ (part("show"));
    /** @type {Cell[]} */
    this.cells = data.rows.map((row, number) => ({
      row,
      number,
      words: `${row.name} ${row.keywords}`.toLowerCase(),
      state: data.texts[row.runs[row.runs.length - 1][1]],
      section: document.getElementById(`cell-${number}`),
    }));
    this.shown = this.cells;
    this.sheet = this.view.appendChild(element("div", { class: "sheet" }));
    /** @type {Map<Cell, HTMLElement>} */
    this.lines = new Map(); // Those that are drawn, all with the same nights.
    this.nightsDrawn = "";
    this.header = this.sheet.appendChild(element("div", {}));
    this.at = { row: 0, night: 0 }; // The chosen square; the row is of those shown.
    const longest = Math.max(...data.rows.map((row) => row.name.length + (row.flaky ? 7 : 0)));
    this.view.style.setProperty("--name", `min(${longest * 7 + 120}px, 46vw)`);
    this.view.style.setProperty("--nights", String(data.nights.length));
    this.view.setAttribute("aria-activedescendant", "chosen-square");
    this.view.setAttribute("aria-colcount", String(data.nights.length + 1));

    this.filter.addEventListener("input", () => this.applyFilter());
    this.show.addEventListener("change", () => this.applyFilter());
    this.view.addEventListener("scroll", () => this.draw());
    this.view.addEventListener("click", (event) => this.onClick(event));
    this.view.addEventListener("keydown", (event) => this.onKey(event));
    window.addEventListener("resize", () => this.draw());
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target === this.filter || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.filter.focus();
    });
  }

  /** @returns {void} */
  applyFilter() {
    const words = this.filter.value.toLowerCase().split(/\s+/);
    /** @type {Record<string, (cell: Cell) => boolean>} */
    const kinds = {
      all: () => true,
      failing: (cell) => STATES[cell.state].tone !== "pass",
      flaky: (cell) => cell.row.flaky !== "",
      quarantined: (cell) => cell.state === "quarantined",
    };
    this.shown = [];
    for (const cell of this.cells) {
      const wanted = kinds[this.show.value](cell) && words.every((word) => cell.words.includes(word));
      if (wanted) this.shown.push(cell);
      if (cell.section) cell.section.hidden = !wanted;
    }
    part("count").textContent = `${this.shown.length} of ${this.cells.length}`;
    this.sheet.style.height = `${DATES + this.shown.length * SQUARE}px`;
    this.view.setAttribute("aria-rowcount", String(this.shown.length + 1));
    const runs = this.shown.length > 0 ? this.shown[0].row.runs : [];
    this.choose(0, runs.length > 0 ? runs[runs.length - 1][0] : 0);
  }

  /**
   * @param {GridRun[]} runs Those of one night, oldest first.
   * @returns {string} A key of STATES.
   */
  stateOf(runs) {
    const states = runs.map((run) => this.data.texts[run[1]]);
    const last = states[states.length - 1];
    return last === "pass" && states.includes("fail") ? "mixed" : last;
  }

  /**
   * @param {number[]} nights
   * @returns {HTMLElement}
   */
  dates(nights) {
    const squares = nights.map((night) => {
      const date = this.data.nights[night];
      const [year, month, day] = date.split("-");
      const place = { role: "columnheader", "aria-colindex": night + 2, "aria-label": date, title: date };
      const square = element("div", place, day || date);
      // A month is named where it starts, and at the left edge, if there is room before the next.
      /** @type {(other: number) => boolean} */
      const isSameMonth = (other) => (this.data.nights[other] || date).startsWith(date.slice(0, 7));
      const edge = Math.ceil(this.view.scrollLeft / SQUARE);
      if (day && night >= edge && (night === edge || !isSameMonth(night - 1))) {
        const name = MONTHS[Number(month) - 1] || month;
        square.append(element("b", {}, isSameMonth(night + 2) ? `${name} ${year}` : name));
      }
      return square;
    });
    const corner = element("div", { role: "columnheader", class: "name" }, "newest first, UTC");
    corner.style.marginRight = `${nights[0] * SQUARE}px`;
    return element("div", { role: "row", class: "dates", "aria-rowindex": 1 }, corner, ...squares);
  }

  /**
   * @param {GridRow} row
   * @param {number[]} nights
   * @returns {HTMLElement}
   */
  line(row, nights) {
    const name = element("div", { role: "rowheader", class: "name" }, element("span", { title: row.name }, row.name));
    if (row.flaky) name.append(element("i", { class: "badge warn", title: row.flaky }, "flaky"));
    name.append(element("small", {}, score(row.runs[row.runs.length - 1])));
    name.style.marginRight = `${nights[0] * SQUARE}px`;
    const nearby = row.runs.filter((run) => run[0] >= nights[0] && run[0] <= nights[nights.length - 1]);
    const squares = nights.map((night) => {
      const runs = nearby.filter((run) => run[0] === night);
      const square = element("div", { role: "gridcell", "aria-colindex": night + 2 });
      let label = "no run";
      if (runs.length > 0) {
        const state = this.stateOf(runs);
        label = `${STATES[state].meaning} ${score(runs[runs.length - 1])}`.trim();
        square.className = `square is-${state} ${STATES[state].tone}`;
        square.textContent = STATES[state].sign;
      }
      square.title = `${this.data.nights[night]}: ${label}`;
      square.setAttribute("aria-label", square.title);
      return square;
    });
    return element("div", { role: "row" }, name, ...squares);
  }

  /** @returns {void} */
  draw() {
    /** @type {(offset: number, size: number, count: number) => number[]} */
    const inView = (offset, size, count) => {
      const first = Math.floor(Math.max(0, offset) / SQUARE / STRIDE) * STRIDE;
      const end = Math.min(count, first + Math.ceil(size / SQUARE) + STRIDE);
      return Array.from({ length: Math.max(0, end - first) }, (_, step) => first + step);
    };
    const nights = inView(this.view.scrollLeft, this.view.clientWidth, this.data.nights.length);
    const rows = inView(this.view.scrollTop, this.view.clientHeight, this.shown.length);
    const header = this.dates(nights);
    this.header.replaceWith(header);
    this.header = header;

    const wanted = new Set(String(nights) === this.nightsDrawn ? rows.map((index) => this.shown[index]) : []);
    this.nightsDrawn = String(nights);
    for (const [cell, line] of this.lines) {
      if (wanted.has(cell)) continue;
      line.remove();
      this.lines.delete(cell);
    }
    for (const square of this.sheet.querySelectorAll("#chosen-square")) square.removeAttribute("id");
    let above = header;
    for (const index of rows) {
      const cell = this.shown[index];
      const line = this.lines.get(cell) || this.line(cell.row, nights);
      if (!line.isConnected) above.after(line);
      this.lines.set(cell, line);
      line.style.top = `${DATES + index * SQUARE}px`;
      line.setAttribute("aria-rowindex", String(index + 2));
      line.classList.toggle("chosen", index === this.at.row);
      const place = nights.indexOf(this.at.night);
      if (index === this.at.row && place >= 0) line.children[place + 1].id = "chosen-square";
      above = line;
    }
  }

  /**
   * @param {GridRun} run
   * @returns {HTMLElement}
   */
  describe(run) {
    const [, state, verdict, , id, remarks, links] = run;
    const { texts } = this.data;
    const badge = element("span", { class: `badge ${STATES[texts[state]].tone}` }, texts[verdict]);
    const anchors = links.map((number) => {
      const [text, address] = this.data.links[number];
      return address ? element("a", { href: address }, text) : element("span", {}, text);
    });
    const facts = [score(run) && `accuracy ${score(run)}`, id && `run ${id}`].filter(Boolean);
    const line = element("p", { class: "links" }, badge, ...facts.map((fact) => element("span", {}, fact)), ...anchors);
    return element("div", {}, line, element("p", { class: "remarks" }, texts[remarks]));
  }

  /**
   * Moves to a square, brings it into view, and tells of its runs under the grid.
   * @param {number} row
   * @param {number} night
   * @returns {void}
   */
  choose(row, night) {
    const { view } = this;
    this.at = { row: clamp(row, this.shown.length), night: clamp(night, this.data.nights.length) };
    const [left, top] = [this.at.night * SQUARE, this.at.row * SQUARE];
    const spareWidth = view.clientWidth - (this.sheet.clientWidth - this.data.nights.length * SQUARE) - SQUARE;
    const spareHeight = view.clientHeight - DATES - SQUARE;
    view.scrollLeft = Math.min(left, Math.max(view.scrollLeft, left - spareWidth));
    view.scrollTop = Math.min(top, Math.max(view.scrollTop, top - spareHeight));
    this.draw();

    const cell = this.shown[this.at.row];
    if (!cell) {
      part("chosen").replaceChildren(element("p", {}, "No cell matches."));
      return;
    }
    const runs = cell.row.runs.filter((run) => run[0] === this.at.night).reverse();
    const title = element("p", { class: "links" }, element("b", {}, cell.row.name));
    title.append(element("span", {}, this.data.nights[this.at.night] + (runs.length > 0 ? "" : ": no run")));
    if (cell.row.flaky) title.append(element("span", {}, `flaky: ${cell.row.flaky}`));
    if (cell.section) title.append(element("a", { href: `#cell-${cell.number}` }, "charts and latest run"));
    part("chosen").replaceChildren(title, ...runs.map((run) => this.describe(run)));
  }

  /**
   * @param {MouseEvent} event
   * @returns {void}
   */
  onClick(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const index = (/** @type {string} */ name) => {
      const holder = target.closest(`[${name}]`);
      return holder ? Number(holder.getAttribute(name)) - 2 : -1;
    };
    if (index("aria-rowindex") >= 0) this.choose(index("aria-rowindex"), index("aria-colindex"));
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {void}
   */
  onKey(event) {
    /** @type {Record<string, [rows: number, nights: number] | undefined>} */
    const moves = {
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      PageUp: [-10, 0],
      PageDown: [10, 0],
      Home: [0, -Infinity],
      End: [0, Infinity],
    };
    const move = moves[event.key];
    const cell = this.shown[this.at.row];
    if (event.altKey || event.metaKey || !cell) return;
    if (move) this.choose(this.at.row + move[0], this.at.night + move[1]);
    else if (event.key === "Enter" && cell.section) reveal(cell.section);
    else return;
    event.preventDefault();
  }
}

/**
 * Unfolds a part of the page and moves there.
 * @param {HTMLElement | null} target
 * @returns {void}
 */
function reveal(target) {
  if (!(target instanceof HTMLDetailsElement)) return;
  target.open = true;
  target.hidden = false;
  target.scrollIntoView();
  /** @type {HTMLElement} */ (target.children[0]).focus();
}

/** @returns {void} */
function start() {
  if (!document.getElementById("nights")) return;
  for (const [state, { sign, tone, meaning }] of Object.entries(STATES)) {
    part("legend").append(element("span", {}, element("i", { class: `square is-${state} ${tone}` }, sign), meaning));
  }
  part("legend").append(element("span", { class: "keys" }, "Arrow keys move; Enter opens the cell"));
  part("nights").hidden = false;
  new Grid(JSON.parse(part("grid-data").textContent || "")).applyFilter();
  document.addEventListener("click", (event) => {
    const link = /** @type {HTMLElement} */ (event.target).closest("a[href^='#']");
    if (link instanceof HTMLAnchorElement) reveal(document.getElementById(link.hash.slice(1)));
  });
  reveal(document.getElementById(location.hash.slice(1)));
}

start();
