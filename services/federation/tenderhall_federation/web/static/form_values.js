// A form's fields as the JSON that the hall's routes take.

const READERS = {
  lines: (text) => text.split("\n").map((line) => line.trim()).filter(Boolean),
  words: (text) => text.split(text.includes(",") ? "," : /\s+/).map((word) => word.trim().replace(/^#/, "")).filter(Boolean),
  pairs: (text) => Object.fromEntries(READERS.lines(text).map((line) => [line.split("=")[0].trim(), line.split("=").slice(1).join("=").trim()])),
  json: JSON.parse,
};

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.type === "radio" && !field.checked) return undefined;
  if (field.dataset.as === "change") return field.value === field.defaultValue ? undefined : field.value.trim();
  if (!field.value.trim()) return { words: [], lines: [], pairs: {} }[field.dataset.as];
  if (field.type === "number") return Number(field.value);
  if (field.type === "datetime-local") return new Date(field.value).toISOString();
  return READERS[field.dataset.as]?.(field.value) ?? (field.matches("textarea") ? field.value : field.value.trim());
}

/** `a.b` nests, `a[]` collects, and what is blank, unless it is a list, is left to the hall's default. */
export function valuesOf(form) {
  const values = {};
  for (const field of form.querySelectorAll("[name]")) {
    const value = valueOf(field), [name, inner] = field.name.split(".");
    if (value === undefined) continue;
    if (inner) (values[name] ??= {})[inner] = value;
    else if (name.endsWith("[]")) (values[name.slice(0, -2)] ??= []).push(value);
    else values[name] = value;
  }
  return values;
}
