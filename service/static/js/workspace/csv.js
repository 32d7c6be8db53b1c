// Answers as CSV.

const HEADER = ["id", "label", "confidence", "unknown", "familiarity", "error"];
const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel misreads names that are not ASCII

export function answersCsv(queries) {
  const rows = queries.map(({ path, answer, error }) =>
    error
      ? [path, "", "", "", "", error]
      : [path, answer.label, answer.confidence, answer.unknown, answer.familiarity, ""],
  );
  const lines = [HEADER, ...rows].map((row) => `${row.map(cell).join()}\r\n`);
  return new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv" });
}

/** Text that a spreadsheet would run as a formula gets a leading apostrophe. */
function cell(value) {
  if (typeof value !== "string") return value;
  const text = /^([\t\r]|\s*[=+\-@])/.test(value) ? `'${value}` : value;
  return /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
