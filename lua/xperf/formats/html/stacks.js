// A flame's call tree, in which each node comes before its callees, and its rows of weights by track and time.
class Stacks {
  constructor(data) {
    this.data = data;
    this.count = data.backs.length;
    this.parents = Uint32Array.from(data.backs, (back, node) => node - back);
    this.ends = new Uint32Array(this.count); // one past each node's last callee
    for (let node = this.count - 1; node >= 0; node--) {
      this.ends[node] ||= node + 1;
      this.ends[this.parents[node]] ||= this.ends[node];
    }
  }

  // The weight of the stacks that end at each node, and of those that pass through it.
  weigh(measure, { tracks, from = 0, to = Infinity }) {
    const { starts, times, nodes, weights } = this.data;
    const own = new Float64Array(this.count);
    this.data.tracks.forEach((track, index) => {
      if (track.measure !== measure || (tracks && !tracks.has(index))) return;
      for (let row = starts[index]; row < starts[index + 1]; row++)
        if (times[row] >= from && times[row] < to) own[nodes[row]] += weights[row];
    });
    const total = own.slice();
    for (let node = this.count - 1; node > 0; node--) total[this.parents[node]] += total[node];
    return { own, total };
  }

  // The weight of the stacks that hold a matching frame; each counts once.
  matchingWeight(matches, { total }) {
    let weight = 0;
    for (let node = 1; node < this.count; ) {
      const found = matches[this.data.frames[node]];
      if (found) weight += total[node];
      node = found ? this.ends[node] : node + 1;
    }
    return weight;
  }

  // The boxes of a graph are made as they are first drawn. `other` weighs what it is compared with.
  callees(shown, other, node = 0, parent = null) {
    const box = new Box(node ? this.data.frames[node] : null, parent, () => {
      const boxes = [];
      for (let child = node + 1; child < this.ends[node]; child = this.ends[child])
        if (shown.total[child]) boxes.push(this.callees(shown, other, child, box));
      return boxes;
    });
    return Object.assign(box, { total: shown.total[node], own: shown.own[node], other: other?.total[node] });
  }

  callers(shown, other) {
    // A box stands for the stacks that end at `leaves`, which it has followed up to `nodes`.
    const boxOf = (frame, parent, leaves, nodes) => {
      const box = new Box(frame, parent, () => {
        const groups = new Map();
        nodes.forEach((node, i) => {
          if (!node) return;
          const next = this.data.frames[node];
          const group = groups.get(next) ?? groups.set(next, [[], []]).get(next);
          group[0].push(leaves[i]);
          group[1].push(this.parents[node]);
        });
        return [...groups].map(([next, group]) => boxOf(next, box, ...group)).sort((a, b) => b.total - a.total);
      });
      const sum = ({ own }) => leaves.reduce((total, leaf) => total + own[leaf], 0);
      return Object.assign(box, { total: sum(shown), other: other && sum(other) });
    };
    const leaves = [];
    for (let node = 1; node < this.count; node++) if (shown.own[node] || other?.own[node]) leaves.push(node);
    return boxOf(null, null, leaves, leaves);
  }
}

class Box {
  constructor(frame, parent, expand) {
    Object.assign(this, { frame, parent, expand, depth: parent ? parent.depth + 1 : 0 });
  }

  get children() {
    return (this.made ??= this.expand());
  }
}

