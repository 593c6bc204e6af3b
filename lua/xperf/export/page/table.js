// A table that sorts and filters, whose rows may nest. It makes elements only for the first rows.
import { button, element, faint, fill, toolbar } from "./dom.js";
import { search, shorten } from "./names.js";
import { withCommas } from "./numbers.js";

/** @import { Navigation } from "./view.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => string} text
 * @property {(row: Row) => number | null} [value] What it sorts by, if not its text.
 * @property {boolean} [numeric]
 * @property {boolean} [share] Its value is a percentage, to be drawn as a bar.
 * @property {(row: Row) => number | undefined} [link] The function that the cell leads to.
 */

/**
 * @template Row
 * @typedef {object} Contents
 * @property {string} title
 * @property {string} [remark] What the numbers cover.
 * @property {Column<Row>[]} columns
 * @property {Row[]} rows
 * @property {number} [order] The column whose largest values come first, until the reader picks another.
 * @property {number} [limit] Of the rows, and of those under each.
 * @property {Row} [totals]
 * @property {(row: Row) => Row[] | undefined} [below]
 * @property {(row: Row) => string | undefined} [detail] Lines that a click shows.
 */

const FIRST_ROWS = 30;
const NAME_ROOM = 90;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * The start of what sorting would give, in far less time if that start is short.
 * @template Row
 * @param {Row[]} rows
 * @param {(a: Row, b: Row) => number} compare
 * @param {number} count
 */
function firstSorted(rows, compare, count) {
  /** @type {Row[]} */
  let best = [];
  /** @type {Row | undefined} */
  let worst;
  for (const row of rows) {
    if (worst !== undefined && compare(row, worst) >= 0) continue;
    if (best.push(row) < 2 * count) continue;
    best = best.sort(compare).slice(0, count);
    worst = best.at(-1);
  }
  return best.sort(compare).slice(0, count);
}

/** @template Row */
export class Table {
  /** @type {Contents<Row>} */
  contents = { title: "", columns: [], rows: [] };
  shownRows = FIRST_ROWS;

  /**
   * @param {Navigation} navigation
   * @param {string} id Names it in the view.
   */
  constructor(navigation, id) {
    this.navigation = navigation;
    this.prefix = `${id}:`;
    this.heading = element("h2");
    this.remark = faint("");
    this.filter = element("input", { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows" });
    this.filter.oninput = () => this.remember("filter", this.filter.value);
    this.table = element("table");
    this.more = button("", () => {
      this.shownRows *= 10;
      this.show(this.contents);
    }, { className: "more" });
    this.element = element("section", { className: "table" }, toolbar(this.heading, this.remark, this.filter),
      element("div", { className: "scroll" }, this.table), this.more);
  }

  /** @param {"sort" | "filter"} name */
  setting(name) {
    return this.navigation.view[name].find((entry) => entry.startsWith(this.prefix))?.slice(this.prefix.length) ?? "";
  }

  /**
   * @param {"sort" | "filter"} name
   * @param {string} value
   */
  remember(name, value) {
    const others = this.navigation.view[name].filter((entry) => !entry.startsWith(this.prefix));
    const typing = name === "filter" ? this.prefix : undefined;
    this.navigation.go({ [name]: value ? [...others, this.prefix + value] : others }, typing);
  }

  get ordering() {
    const { order, columns } = this.contents;
    const chosen = this.setting("sort");
    const index = Math.abs(Number(chosen));
    if (chosen && columns[index]) return { index, descending: chosen.startsWith("-") };
    return order === undefined ? undefined : { index: order, descending: true };
  }

  /**
   * Missing numbers come last either way. Where numbers tie, the next column of numbers decides.
   * @param {{index: number, descending: boolean}} ordering
   * @returns {(a: Row, b: Row) => number}
   */
  comparison({ index, descending }) {
    const { text, value } = this.contents.columns[index];
    const next = this.contents.columns.find((column, other) => column.numeric && other !== index)?.value;
    const sign = descending ? -1 : 1;
    return (a, b) => {
      const first = value ? value(a) : null;
      const second = value ? value(b) : null;
      if (first !== null && second !== null) {
        return sign * (first - second) || (next?.(b) ?? 0) - (next?.(a) ?? 0);
      }
      if (first === null && second === null) return sign * collator.compare(text(a), text(b));
      return first === null ? 1 : -1;
    };
  }

  /**
   * @param {Row[]} rows
   * @returns {Row[]} Those and all under them.
   */
  flattened(rows) {
    const { below } = this.contents;
    return below ? rows.flatMap((row) => [row, ...this.flattened(below(row) ?? [])]) : rows;
  }

  /** @returns {((row: Row) => boolean) | undefined} Whether a row or one under it holds the filter's text. */
  matcher() {
    const { rows, columns, below } = this.contents;
    const query = this.setting("filter");
    if (this.filter.value !== query) this.filter.value = query;
    if (!query) return undefined;
    const all = this.flattened(rows);
    const texts = all.map((row) => columns.map((column) => column.text(row)).join(" "));
    const found = new Set(search(query, texts).map((index) => all[index]));
    /** @type {(row: Row) => boolean} */
    const matches = (row) => found.has(row) || (below?.(row) ?? []).some(matches);
    return matches;
  }

  // Rows are sorted among those with the same parent.
  visibleRows() {
    const { rows, below, limit, order } = this.contents;
    const { ordering } = this;
    const matches = this.matcher();
    /** @type {{row: Row, depth: number}[]} */
    const visible = [];
    let left = 0;
    /** @type {(siblings: Row[], depth: number) => void} */
    const add = (siblings, depth) => {
      let kept = siblings;
      if (limit !== undefined && order !== undefined) {
        kept = firstSorted(kept, this.comparison({ index: order, descending: true }), limit);
      }
      if (matches) kept = kept.filter(matches);
      const first = ordering ? firstSorted(kept, this.comparison(ordering), this.shownRows) : kept;
      left += kept.length;
      for (const row of first) {
        if (visible.length >= this.shownRows) return;
        visible.push({ row, depth });
        left--;
        add(below?.(row) ?? [], depth + 1);
      }
    };
    add(rows, 0);
    return { visible, left };
  }

  /**
   * @param {Column<Row>} column
   * @param {number} index
   */
  makeHeading({ title, numeric }, index) {
    const { ordering } = this;
    const isOwn = ordering?.index === index;
    const descends = isOwn ? !ordering.descending : numeric;
    const ariaSort = isOwn ? (ordering.descending ? "descending" : "ascending") : null;
    return element("th", { className: numeric ? "numeric" : "", scope: "col", ariaSort },
      button(title, () => this.remember("sort", `${descends ? "-" : ""}${index}`)));
  }

  /**
   * @param {Row} row
   * @param {Column<Row>} column
   * @param {boolean} isLast
   */
  makeCell(row, { text, value, numeric, share, link }, isLast) {
    const target = link?.(row);
    const [, mark, name] = /^(\s*\[.\] )?(.*)$/s.exec(text(row)) ?? [];
    const contents = target === undefined ? text(row) : button((mark ?? "") + shorten(name, NAME_ROOM),
      () => this.navigation.go({ function: [target] }), { className: "link", title: name });
    const cell = element("td", { className: numeric ? "numeric" : isLast ? "wide" : "" }, contents);
    const percentage = share ? value?.(row) : null;
    if (typeof percentage === "number") {
      cell.classList.add("share");
      cell.style.setProperty("--share", `${percentage}%`);
    }
    return cell;
  }

  /**
   * @param {Row} row
   * @param {number} depth
   */
  makeRow(row, depth) {
    const { columns, detail } = this.contents;
    const cells = columns.map((column, index) => this.makeCell(row, column, index === columns.length - 1));
    const made = element("tr", {}, ...cells);
    if (this.contents.below) made.dataset.depth = String(depth);
    const lines = detail?.(row)?.trimEnd();
    if (!lines) return made;
    const under = element("tr", { className: "detail" }, element("td", { colSpan: columns.length }, lines));
    const opener = element("button", { className: "opener", ariaExpanded: "false", ariaLabel: "Details" });
    made.cells[0].prepend(opener);
    made.classList.add("opens");
    made.onclick = ({ target }) => {
      if (target instanceof HTMLButtonElement && target !== opener) return;
      opener.ariaExpanded = String(!under.isConnected);
      if (under.isConnected) under.remove();
      else made.after(under);
    };
    return made;
  }

  /** @param {Contents<Row>} contents */
  show(contents) {
    this.contents = contents;
    const { title, remark, columns, totals } = contents;
    const { visible, left } = this.visibleRows();
    this.heading.textContent = this.element.ariaLabel = title;
    this.remark.textContent = remark ?? "";
    fill(this.table,
      element("thead", {}, element("tr", {}, ...columns.map((column, index) => this.makeHeading(column, index)))),
      visible.reduce((body, { row, depth }) => {
        body.append(this.makeRow(row, depth));
        return body;
      }, element("tbody")),
      totals !== undefined && element("tfoot", {}, this.makeRow(totals, 0)));
    this.more.hidden = left === 0;
    this.more.textContent = `Show more: ${withCommas(left)} left`;
  }
}
