// Numbers and dates as people read them.

export const number = (value) => value.toLocaleString("en");

export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** Never rounds a doubt away to 100%. */
export function percent(share) {
  return share < 1 && share > 0.99 ? ">99%" : `${Math.round(100 * share)}%`;
}

export const date = (value) =>
  new Date(value).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
