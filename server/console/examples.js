// What the playground offers to start from. Nothing here reads or writes a stored tensor.

export const examples = [
  {
    title: "A small network",
    verb: "grad",
    wrt: "W, b",
    program: "h = tanh(x @ W + b)\nloss = mean((h - y) ** 2)",
    inputs: `{"x": [[1, 0, -1], [0.5, 2, 1]],
 "W": [[0.2, -0.4, 0.1, 0.5], [0.3, 0.1, -0.2, 0],
       [-0.5, 0.2, 0.4, 0.1]],
 "b": [0, 0.1, -0.1, 0],
 "y": [[1, 0, 0, 1], [0, 1, 1, 0]]}`,
    outputs: "loss, h",
  },
  {
    title: "Rosenbrock's curvature",
    verb: "hessian",
    wrt: "x",
    program: "f = 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2",
    inputs: '{"x": [-1.2, 1]}',
  },
  {
    title: "The Jacobian of softmax",
    verb: "jacobian",
    wrt: "logits",
    program: "p = softmax(logits)",
    inputs: '{"logits": [2, 1, 0.5, -1, 0]}',
  },
  {
    title: "Derivatives of derivatives",
    verb: "run",
    program: `x = linspace(-4, 4, 200)
y = gelu(x)
slope = grad(y, x)
bend = grad(slope, x)`,
    outputs: "y, slope, bend",
  },
  {
    title: "A field and its gradient",
    verb: "run",
    program: `t = linspace(-3, 3, 96)
x = broadcast_to(t, [48, 96])
y = t[::2, None] / 2
r = sqrt(x ** 2 + y ** 2)
field = cos(k * r) * exp(-r / 2)
by_x = grad(field, x)`,
    inputs: '{"k": 5}',
    outputs: "field, by_x",
  },
  {
    title: "Shapes, without computing",
    verb: "shapes",
    program: `features = max_pool(relu(conv(images, kernel)), 2)
logits = flatten(features, 1) @ W`,
    inputs: `{"images": {"dtype": "float32", "shape": [64, 1, 28, 28]},
 "kernel": {"dtype": "float32", "shape": [8, 1, 5, 5]},
 "W": {"dtype": "float32", "shape": [1152, 10]}}`,
    outputs: "features, logits",
  },
  {
    title: "A mistake",
    verb: "run",
    program: "h = relu(x @ W)\nout = h @ W  # W.T would fit",
    inputs: '{"x": [[1, 2]], "W": [[1, 2, 3], [4, 5, 6]]}',
  },
];
