// What xperf writes into the page. export/page.lua and the engine's export/page.c are the other side of this.

type Unit = "nanoseconds" | "bytes" | "count";

interface ReportData {
  title: string;
  /** Pairs of a label and its text: the command, the host, the filters and so on. */
  facts: [string, string][];
  notes: string[];
  profiles: ProfileData[];
  plots: PlotData[];
  tables: TableData[];
}

/** What stacks are weighed by. Two are never added together. */
interface MeasureData {
  name: string;
  unit: Unit;
  /** The number, from 1, of the measure that it is compared with. */
  against?: number;
  is_baseline?: boolean;
}

/** The samples of one measure, thread and state. */
interface TrackData {
  /** From 1. */
  measure: number;
  thread?: { id: string; name: string; tid: number };
  state?: string;
  /** Its samples were refused by the command's filters. They have no stacks, and only count in the whole. */
  is_rest?: boolean;
}

interface ProfileData {
  title?: string;
  measures: MeasureData[];
  tracks: TrackData[];
  /** The length of a slice of time in nanoseconds, if samples have times. */
  time_step?: number;
  /** When the first slice begins, in seconds on the recording's clock. */
  clock?: number;
  /** Shares are of the selection at first. */
  relative?: boolean;
  /** The titles of the keys whose values are the outermost frames of every stack. */
  root_keys: string[];
  table?: LiveTableData;
  /** Frames that the table puts in one row are of one class, whose number counts from 1. */
  classes: { cells: string[]; language?: string }[];
  /** Lines of source by file and number. */
  sources?: Record<string, Record<string, string>>;

  /** Objects and files. */
  strings: string[];
  functions: { names: string[]; objects: number[] };
  /** A frame is a line of a function. */
  frames: { functions: number[]; kinds: number[]; files: number[]; lines: number[]; classes: number[] };
  /** The whole weight of each track. */
  weights: number[];
  counts: { nodes: number; cells: number; rows: number };
  /** Packed numbers in base 64; see profile.js. */
  tree: string;
  rows: string;
}

/** A table of the layout that the page computes for whatever is selected. */
interface LiveTableData {
  title: string;
  columns: LiveColumnData[];
  /** The index of the column to order by, largest first. */
  order: number;
  hierarchy?: boolean;
  /** Rows under this percentage are left out. */
  least?: number;
  limit?: number;
}

/** It has one of `measure`, `root` and `cell`. The last two are indexes into the root keys and a class's cells. */
interface LiveColumnData {
  title: string;
  measure?: "overhead" | "children" | "samples" | "period";
  root?: number;
  cell?: number;
  names_function?: boolean;
}

/** A table whose cells are fixed. */
interface TableData {
  title: string;
  columns: { title: string; numeric: boolean; share: boolean }[];
  /** Each has its cells' text, and the values that they sort by. */
  rows: [string[], unknown[]][];
  totals?: [string[], unknown[]];
  /** For each row, the lines that go under it. */
  details?: string[];
  /** For each row of a hierarchy, how deep it lies. */
  depths?: number[];
  /** Where each row is one stack: the index of its profile, and its node there. */
  profile?: number;
  nodes?: number[];
}

interface PlotData {
  title: string;
  unit?: string;
  /** Each value is of the interval that ends at its time, in seconds. It is null where nothing was measured. */
  series: { name: string; times: number[]; values: (number | null)[] }[];
}
