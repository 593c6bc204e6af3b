// Recursive JSON and sorting work, for some seconds.
let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647);

function grow(depth) {
  const children = depth ? Array.from({ length: 2 + (random() % 2) }, () => grow(depth - 1)) : [];
  return { name: `n${random()}`, weight: random(), children };
}

function order(node) {
  node.children.sort((a, b) => a.name.localeCompare(b.name) || a.weight - b.weight).forEach(order);
  return node;
}

function weights(node) {
  return [node.weight, ...node.children.flatMap(weights)].sort((a, b) => a - b);
}

const end = Date.now() + 1000 * Number(process.argv[2]);
while (Date.now() < end) weights(order(JSON.parse(JSON.stringify(grow(8)))));
