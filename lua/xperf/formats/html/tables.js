const FIRST_ROWS = 30;
const collator = new Intl.Collator("en", { numeric: true });

// A row is its cells' text, the numbers that they sort by, and any lines that go under it.
class Table {
  constructor({ title, columns, rows, hasTotals }) {
    const totals = hasTotals ? rows.pop() : null;
    Object.assign(this, { columns, rows, limit: FIRST_ROWS });
    this.headings = columns.map((column, index) => element("th", { className: column.numeric ? "numeric" : "" },
      element("button", { onclick: () => this.sort(index) }, column.title)));
    this.body = element("tbody");
    this.more = element("button", { className: "more", onclick: () => this.fill((this.limit *= 10)) });
    this.filter = element("input", { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows" });
    this.filter.oninput = () => this.fill();
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...this.headings)), this.body,
      totals && element("tfoot", {}, this.makeRow(totals)));
    this.element = element("section", { className: "table" }, toolbar(element("h2", {}, title), this.filter),
      element("div", { className: "scroll" }, table), this.more);
    this.fill();
  }

  makeCell(text, value, index) {
    const { numeric, share } = this.columns[index];
    const isLast = index === this.columns.length - 1;
    const cell = element("td", { className: numeric ? "numeric" : isLast ? "wide" : "" }, text);
    if (share && value !== null) {
      cell.classList.add("share");
      cell.style.setProperty("--share", `${value}%`);
    }
    return cell;
  }

  makeRow([texts, values, detail]) {
    const row = element("tr", {}, ...texts.map((text, index) => this.makeCell(text, values[index], index)));
    if (!detail?.trim()) return row;
    const under = element("tr", {}, element("td", { colSpan: texts.length }, detail.trimEnd()));
    row.ariaExpanded = false;
    row.onclick = () => {
      row.ariaExpanded = !under.isConnected;
      if (under.isConnected) under.remove();
      else row.after(under);
    };
    return row;
  }

  fill() {
    const found = this.filter.value && search(this.filter.value, this.rows.map(([texts]) => texts.join(" ")));
    const rows = found ? this.rows.filter((_, index) => found[index]) : this.rows;
    this.body.replaceChildren();
    for (const row of rows.slice(0, this.limit)) this.body.append(this.makeRow(row));
    this.more.hidden = rows.length <= this.limit;
    this.more.textContent = `Show more of ${rows.length.toLocaleString("en")} rows`;
  }

  // Numbers go largest first at the first click, and missing ones last either way.
  sort(index) {
    const heading = this.headings[index], { numeric } = this.columns[index];
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric, sign = descending ? -1 : 1;
    for (const other of this.headings) other.removeAttribute("aria-sort");
    heading.ariaSort = descending ? "descending" : "ascending";
    this.rows.sort(([textsA, { [index]: a }], [textsB, { [index]: b }]) => {
      if (a === null && b === null) return sign * collator.compare(textsA[index], textsB[index]);
      return a === null || b === null ? (a === null) - (b === null) : sign * (a - b);
    });
    this.fill();
  }
}

