// What goes into the tables: the layout's, computed for the selection; the functions'; and those that are fixed.
import { Costs, costsByFunction } from "./costs.js";
import { amount, growth, percent, withCommas } from "./numbers.js";
import { LABEL } from "./profile.js";

/** @import { Profile } from "./profile.js" */
/** @import { Selection } from "./selection.js" */
/** @import { Column, Contents } from "./table.js" */

/**
 * @typedef {object} LiveRow
 * @property {string[]} roots The values of the root keys.
 * @property {string[]} cells Those of the keys that frames have.
 * @property {number} total
 * @property {number} own
 * @property {number} samples
 * @property {string} [label] In a hierarchy.
 * @property {LiveRow[]} [below]
 */

/**
 * The nodes under which stacks begin, grouped by the root keys that a table shows.
 * @param {Profile} profile
 * @param {LiveColumnData[]} columns
 */
function rootsOf({ ends, functions, names, data }, columns) {
  const shown = columns.flatMap(({ root }) => root ?? []);
  /** @type {Map<string, {labels: string[], nodes: number[]}>} */
  const groups = new Map();
  /** @type {(node: number, labels: string[]) => void} */
  const descend = (node, labels) => {
    if (labels.length < data.root_keys.length) {
      for (let child = node + 1; child < ends[node]; child = ends[child]) {
        descend(child, [...labels, names[functions[child]]]);
      }
      return;
    }
    const key = JSON.stringify(shown.map((index) => labels[index]));
    const group = groups.get(key) ?? { labels, nodes: [] };
    group.nodes.push(node);
    groups.set(key, group);
  };
  descend(0, []);
  return [...groups.values()];
}

/**
 * Numbers the distinct cells of a profile's classes, which may also differ by language.
 * @param {Profile} profile
 */
function rowClassesOf(profile) {
  /** @type {Map<string, number>} */
  const numbers = new Map();
  /** @type {string[][]} */
  const cellsOf = [];
  const byClass = profile.data.classes.map(({ cells }) => {
    const key = cells.join("\n");
    if (!numbers.has(key)) numbers.set(key, cellsOf.push(cells) - 1);
    return numbers.get(key) ?? -1;
  });
  const byFrame = Int32Array.from(profile.data.frames.classes, (number) => (number ? byClass[number - 1] : -1));
  const byNode = profile.frames.map((frame, node) => (node ? byFrame[frame] : -1));
  return { byNode, cellsOf };
}

/**
 * @param {Selection} selection
 * @param {LiveTableData} table
 * @returns {LiveRow[]}
 */
function liveRows(selection, { columns }) {
  const { profile, shape, memory, weights, measureNumber } = selection;
  /** @param {string} name */
  const shows = (name) => columns.some(({ measure }) => measure === name);
  const { byNode, cellsOf } = memory.recall("row classes", [], () => rowClassesOf(profile));
  const costs = new Costs(profile, shape, byNode, cellsOf.length);
  const counts = new Costs(profile, shape, byNode, cellsOf.length);
  const samples = shows("samples") && selection.weigh("samples", measureNumber, { samples: true });
  const showsCallers = shows("children");
  const rows = [];
  for (const { labels, nodes } of memory.recall("roots", [], () => rootsOf(profile, columns))) {
    for (const node of nodes) {
      costs.add(node, weights);
      if (samples) counts.add(node, samples);
    }
    for (const number of costs.used) {
      const own = costs.own[number];
      if (!own && !showsCallers) continue;
      const total = costs.total[number];
      rows.push({ roots: labels, cells: cellsOf[number], total, own, samples: counts.own[number] });
    }
    costs.clear();
    counts.clear();
  }
  return rows;
}

/**
 * @param {LiveRow} row
 * @param {LiveColumnData} column A key's.
 */
const keyText = (row, { root, cell }) => (root === undefined ? row.cells[cell ?? 0] : row.roots[root]);

/**
 * @param {LiveRow[]} rows
 * @param {LiveColumnData[]} keys
 * @param {number} depth
 * @returns {LiveRow[]}
 */
function nested(rows, keys, depth) {
  /** @type {Map<string, LiveRow[]>} */
  const groups = new Map();
  for (const row of rows) {
    const text = keyText(row, keys[depth]);
    if (!groups.get(text)?.push(row)) groups.set(text, [row]);
  }
  return [...groups].map(([text, members]) => ({
    ...members[0],
    own: members.reduce((sum, row) => sum + row.own, 0),
    samples: members.reduce((sum, row) => sum + row.samples, 0),
    label: "  ".repeat(depth) + text,
    below: keys[depth + 1] && nested(members, keys, depth + 1),
  }));
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} weightOf
 * @param {number} whole
 * @returns {Column<Row>}
 */
export function shareColumn(title, weightOf, whole) {
  return {
    title, numeric: true, share: true,
    text: (row) => percent(weightOf(row), whole),
    value: (row) => (100 * weightOf(row)) / whole,
  };
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} value
 * @param {(value: number) => string} show
 * @returns {Column<Row>}
 */
const numberColumn = (title, value, show) => ({ title, numeric: true, value, text: (row) => show(value(row)) });

/**
 * @param {Selection} selection
 * @param {LiveColumnData} column
 * @returns {Column<LiveRow>}
 */
function liveColumn({ profile, whole }, column) {
  const { title, measure } = column;
  if (measure === "children") return shareColumn(title, (row) => row.total, whole);
  if (measure === "overhead") return shareColumn(title, (row) => row.own, whole);
  if (measure) return numberColumn(title, (row) => (measure === "period" ? row.own : row.samples), withCommas);
  /** @param {LiveRow} row */
  const text = (row) => row.label ?? keyText(row, column);
  return { title, text, link: column.names_function ? (row) => profile.functionIn(text(row), row.cells) : undefined };
}

/**
 * @param {Selection} selection
 * @param {LiveTableData} table
 * @returns {Contents<LiveRow>}
 */
export function layoutContents(selection, table) {
  const { title, hierarchy, least, limit } = table;
  const keys = table.columns.filter(({ measure }) => !measure);
  const measures = table.columns.filter(({ measure }) => measure);
  const joined = { title: keys.map((key) => key.title).join(" / "), names_function: true };
  const columns = hierarchy ? [...measures, joined] : table.columns;
  const byChildren = measures.some(({ measure }) => measure === "children");
  /** @param {LiveRow[]} rows */
  const large = (rows) => {
    if (!least) return rows;
    return rows.filter((row) => 100 * (byChildren ? row.total : row.own) >= least * selection.whole);
  };
  const rows = liveRows(selection, table);
  return {
    title: title || selection.measure.name,
    columns: columns.map((column) => liveColumn(selection, column)),
    rows: large(hierarchy ? nested(rows, keys, 0) : rows),
    order: columns.indexOf(table.columns[table.order]),
    below: hierarchy ? (row) => row.below && large(row.below) : undefined,
    limit,
  };
}

/**
 * In a diff, the columns for one cost: before, after, and the change.
 * @param {Selection} selection
 * @param {string} name
 * @param {(row: number) => [number, number]} pairOf The shown recording's weight, then the other's.
 * @returns {Column<number>[]}
 */
export function changeColumns(selection, name, pairOf) {
  /** @param {number} row */
  const ordered = (row) => selection.beforeAndAfter(...pairOf(row));
  /** @param {number} weight */
  const show = (weight) => amount(weight, selection.measure.unit);
  /** @param {number} row */
  const change = (row) => ordered(row)[1] - ordered(row)[0];
  return [
    numberColumn(`${name} before`, (row) => ordered(row)[0], show),
    numberColumn(`${name} after`, (row) => ordered(row)[1], show),
    {
      title: `${name} change`, numeric: true, value: change,
      text: (row) => `${change(row) > 0 ? "+" : ""}${show(change(row))} (${growth(...ordered(row))})`,
    },
  ];
}

/**
 * @param {Selection} selection
 * @returns {Contents<number>} Its rows are functions.
 */
export function functionContents(selection) {
  const { profile, shape, weights, others, whole } = selection;
  const costs = costsByFunction(profile, shape, weights);
  const otherCosts = others && costsByFunction(profile, shape, others);
  /** @type {Column<number>[]} */
  const measures = otherCosts
    ? [
      ...changeColumns(selection, "Self", (row) => [costs.own[row], otherCosts.own[row]]),
      changeColumns(selection, "Total", (row) => [costs.total[row], otherCosts.total[row]])[2],
    ]
    : [
      shareColumn("Total", (row) => costs.total[row], whole),
      shareColumn("Self", (row) => costs.own[row], whole),
      numberColumn(`Total ${selection.measure.name}`, (row) => costs.total[row],
        (weight) => amount(weight, selection.measure.unit)),
    ];
  return {
    title: "Functions",
    columns: [
      ...measures,
      { title: "Object", text: (row) => profile.objectOf(row) },
      { title: "Function", text: (row) => profile.names[row], link: (row) => row },
    ],
    rows: [...new Set([...costs.used, ...(otherCosts?.used ?? [])])]
      .filter((row) => profile.functionKinds[row] !== LABEL),
    order: otherCosts ? 2 : 0,
  };
}

/**
 * @param {number[]} depths
 * @returns {number[][]} The rows under each row, and last those under none.
 */
function rowsBelow(depths) {
  /** @type {number[][]} */
  const below = Array.from({ length: depths.length + 1 }, () => []);
  const parents = [depths.length];
  depths.forEach((depth, row) => {
    below[parents[Math.min(depth, parents.length - 1)]].push(row);
    parents.splice(depth + 1, Infinity, row);
  });
  return below;
}

/**
 * @param {TableData} table
 * @param {Selection | undefined} selection
 * @param {boolean} isNarrowed Whether anything is selected.
 * @returns {Contents<number>} Its rows are indexes, of which the one past the last is the totals'.
 */
export function fixedContents(table, selection, isNarrowed) {
  const { rows, totals, depths, nodes } = table;
  /** @param {number} row */
  const rowAt = (row) => rows[row] ?? totals;
  const below = depths && rowsBelow(depths);
  const follows = nodes && selection && table.profile === selection.view.profile;
  const wanted = follows ? selection.wanted : undefined;
  const all = below ? below[rows.length] : [...rows.keys()];
  return {
    title: table.title,
    remark: isNarrowed && !follows ? "Of the whole recording, whatever is selected" : undefined,
    columns: table.columns.map((column, index) => ({
      ...column,
      text: (row) => rowAt(row)[0][index],
      value: (row) => {
        const value = rowAt(row)[1][index];
        return typeof value === "number" ? value : null;
      },
      link: column.numeric ? undefined : (row) => selection?.profile.functionIn(rowAt(row)[0][index], rowAt(row)[0]),
    })),
    rows: wanted && nodes ? all.filter((row) => wanted[nodes[row]]) : all,
    totals: totals && !wanted ? rows.length : undefined,
    below: below && ((row) => below[row]),
    detail: (row) => table.details?.[row],
  };
}
