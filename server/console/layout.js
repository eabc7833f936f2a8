// A layered layout for a directed acyclic graph, from top to bottom.
//
// Nodes come each after its inputs, as {width, inputs: [node]}. An edge that spans layers passes
// through a slim waypoint in each, which all edges from one node share.

export const NODE_HEIGHT = 26;
const LAYER_HEIGHT = 54, GAP = 18, MARGIN = 16, SWEEPS = 6;

/** As early as its inputs allow, but a source waits until just above its first user. */
function assignLayers(nodes) {
  const firstUse = new Map();
  for (const node of nodes) {
    node.layer = node.inputs.reduce((layer, input) => Math.max(layer, input.layer + 1), 0);
    for (const input of node.inputs)
      firstUse.set(input, Math.min(firstUse.get(input) ?? Infinity, node.layer));
  }
  for (const [node, layer] of firstUse) if (!node.inputs.length) node.layer = layer - 1;
}

function connect(nodes) {
  const layers = [], edges = [], ends = new Map();
  const place = (spot) => {
    (layers[spot.layer] ??= []).push(Object.assign(spot, { above: [], below: [] }));
    return spot;
  };
  const link = (from, to) => {
    from.below.push(to);
    to.above.push(from);
    edges.push([from, to]);
    return to;
  };
  for (const node of nodes) {
    ends.set(place(node), [node]);
    for (const input of new Set(node.inputs)) {
      const chain = ends.get(input);
      for (let layer = chain.at(-1).layer + 1; layer < node.layer; layer++)
        chain.push(link(chain.at(-1), place({ layer, width: 0, isWaypoint: true })));
      link(chain[node.layer - 1 - input.layer], node);
    }
  }
  return { layers: layers.filter(Boolean), edges };
}

/** Orders a layer by where each spot wants to be, and moves it as near to there as its neighbours
 * allow: spots that would overlap join in a block, which settles at the mean of their wishes. */
function settle(layer, side) {
  for (const spot of layer)
    if (spot[side].length) spot.x = spot[side].reduce((sum, n) => sum + n.x, 0) / spot[side].length;
  layer.sort((a, b) => a.x - b.x);
  const blocks = [];
  let taken = 0;
  for (const spot of layer) {
    spot.offset = taken + spot.width / 2;
    taken += spot.width + GAP;
    const block = { count: 1, start: spot.x - spot.offset };
    while (blocks.length && blocks.at(-1).start > block.start) {
      const { count, start } = blocks.pop();
      block.start = (start * count + block.start * block.count) / (count + block.count);
      block.count += count;
    }
    blocks.push(block);
  }
  const starts = blocks.flatMap(({ count, start }) => new Array(count).fill(start));
  layer.forEach((spot, i) => (spot.x = starts[i] + spot.offset));
}

/** Gives each node its centre, `x` and `y`. Edges are [from, to], between adjacent layers. */
export function layOut(nodes) {
  assignLayers(nodes);
  const { layers, edges } = connect(nodes), spots = layers.flat();
  for (const layer of layers) layer.forEach((spot, i) => (spot.x = i));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const layer of layers) settle(layer, "above");
    for (const layer of layers.toReversed()) settle(layer, "below");
  }
  const left = spots.reduce((x, spot) => Math.min(x, spot.x - spot.width / 2), Infinity) - MARGIN;
  layers.forEach((layer, depth) => layer.forEach((spot) => {
    spot.x -= left;
    spot.y = MARGIN + NODE_HEIGHT / 2 + depth * LAYER_HEIGHT;
  }));
  return {
    edges,
    width: spots.reduce((x, spot) => Math.max(x, spot.x + spot.width / 2), 0) + MARGIN,
    height: 2 * MARGIN + NODE_HEIGHT + (layers.length - 1) * LAYER_HEIGHT,
  };
}
