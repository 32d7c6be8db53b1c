// Numbers and dates as people read them.

export const number = (value) => value.toLocaleString("en");

export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** Never rounds a doubt away to 100%. */
export function percent(share) {
  return share < 1 && share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`;
}

/** A probability is an estimate, so it is never shown as certain. */
export const probability = (value) => percent(Math.min(value, 0.999));

export const date = (value) =>
  new Date(value).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
