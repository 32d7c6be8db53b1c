// Principal components, to draw features on a plane.

const ITERATIONS = 30;

function dot(a, b) {
  let sum = 0;
  for (let i = 0; i < a.length; i += 1) sum += a[i] * b[i];
  return sum;
}

function addScaled(target, scale, vector) {
  for (let i = 0; i < target.length; i += 1) target[i] += scale * vector[i];
}

/** Returns a function from a vector to its `[x, y]` along the two directions in which `rows` vary most. */
export function principalPlane(rows) {
  const mean = new Float32Array(rows[0].length);
  for (const row of rows) addScaled(mean, 1 / rows.length, row);
  const residuals = rows.map((row) => Float32Array.from(row, (value, i) => value - mean[i]));
  const axes = [0, 1].map(() => {
    const axis = leadingDirection(residuals);
    for (const row of residuals) addScaled(row, -dot(row, axis), axis);
    return axis;
  });
  const origin = axes.map((axis) => dot(mean, axis));
  return (vector) => axes.map((axis, i) => dot(vector, axis) - origin[i]);
}

/** Power iteration, from a fixed start so that the picture does not flip between edits. */
function leadingDirection(rows) {
  let direction = Float32Array.from(rows[0], (_, i) => Math.sin(i + 1));
  for (let round = 0; round < ITERATIONS; round += 1) {
    const next = new Float32Array(direction.length);
    for (const row of rows) addScaled(next, dot(row, direction), row);
    const length = Math.sqrt(dot(next, next)) || 1;
    direction = next.map((value) => value / length);
  }
  return direction;
}
