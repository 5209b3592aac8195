// What has been used: today, by each harness, and of each subscription.

/** @import { Quota, UsageRow } from "lanes.v1" */
/** @import { Overview } from "./api.js" */
import { h } from "./dom.js";
import { ago, clock, counted, dollars, dotted, spaced, tokens } from "./words.js";

/** @param {Overview} overview */
export function usage({ scheduler: { usage_today, daily_budget: most, quotas }, usage: { rows, total } }) {
  if (!rows.length && !quotas.length) return undefined;
  const bound = dotted(dollars(most?.max_cost), most?.max_tokens && counted(most.max_tokens, "token"));
  const today = dotted(dollars(usage_today?.cost), tokens(usage_today)) || "nothing";
  const heads = ["Last 24 hours", "Turns", "Tokens", "Cost"].map((text) => h("th", { scope: "col" }, text));
  const all = [...rows, ...(total && rows.length > 1 ? [{ ...total, name: "All" }] : [])];
  return h(
    "div",
    "usage",
    rows.length && h("table", {}, h("tr", {}, ...heads), ...all.map(row)),
    bound && h("p", {}, `Since midnight: ${today}, of at most ${bound} a day.`),
    ...quotas.flatMap(meters),
  );
}

/** @param {UsageRow} row */
function row({ name, turns, usage, turns_without_tokens, turns_without_cost }) {
  /** @param {string} sum @param {number} missing */
  const cell = (sum, missing) =>
    h("td", {}, !sum ? (missing ? "not known" : "0") : missing ? `${sum} or more` : sum);
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, name || "Removed tasks"),
    h("td", {}, String(turns)),
    cell(tokens(usage).split(" ")[0], turns_without_tokens),
    cell(dollars(usage?.cost), turns_without_cost),
  );
}

/** @param {Quota} quota */
function meters({ harness, meters, update_time }) {
  return meters.map(({ name, used_percent: used, reset_time }) => {
    const label = `${harness}, ${spaced(name)}`;
    const about = dotted(
      used !== null && `${Math.round(used)}% used`,
      reset_time && `resets ${clock(Date.parse(reset_time))}`,
    );
    return h(
      "p",
      "quota",
      used !== null && h("meter", { value: used, max: 100, high: 80, optimum: 0, "aria-label": label }),
      h("span", {}, `${label}: ${about} `, ago(update_time)),
    );
  });
}
