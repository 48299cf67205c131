// The volume list.

import { requestJson } from "./api.js";
import {
  createElement, createSwatch, formatCount, getElement, renderIfChanged, showAlert,
} from "./dom.js";
import { createStripBlocks, genres } from "./genres.js";

const REFRESH_INTERVAL_MS = 1500;
const rowLimit = Number(getElement("rows").dataset.limit);
const initialQuery = new URLSearchParams(location.search || sessionStorage.getItem("list") || "");
const filterForm = getElement("filters");
let offset = Number(initialQuery.get("offset"));
let timer, latestQuery;

function createProgress({ page_count: pageCount, confirmed_count: confirmedCount }) {
  if (!confirmedCount) return "";
  if (confirmedCount < pageCount) return `${formatCount(confirmedCount)} of ${formatCount(pageCount)}`;
  return createElement("span", { className: "success" }, "✓ Finished");
}

function createRow(volume, order) {
  const href = `/volume?${new URLSearchParams({ id: volume.key, order })}`;
  const details = [volume.author, volume.year, volume.title && volume.id].filter(Boolean);
  const nameCell = createElement(
    "td",
    {},
    createElement("a", { href }, volume.title || volume.id),
    createElement("p", {}, details.join(" · ")),
  );
  if (volume.error || !volume.page_count) {
    const properties = { colSpan: 3, className: volume.error ? "error" : "note" };
    const statusCell = createElement("td", properties, volume.error ?? "Not mapped yet");
    return createElement("tr", {}, nameCell, createElement("td"), statusCell);
  }
  const blocks = createStripBlocks(volume.sections, volume.page_count);
  const strip = createElement("a", { href, tabIndex: -1, className: "strip" }, ...blocks);
  const scopeNote = volume.out_of_scope
    ? createElement("p", {}, `Out of scope: ${volume.out_of_scope}`)
    : "";
  return createElement(
    "tr",
    {},
    nameCell,
    createElement("td", { className: "number" }, formatCount(volume.page_count)),
    createElement("td", {}, strip, scopeNote),
    createElement("td", { className: "number" }, volume.confidence.toFixed(2)),
    createElement("td", {}, createProgress(volume)),
  );
}

function renderList(list, order) {
  const { finished = 0, started = 0 } = list.status_counts;
  getElement("totals").textContent = [
    list.is_mapping && `Mapping: ${formatCount(list.mapped_count)} so far`,
    `${formatCount(finished)} of ${formatCount(list.volume_count)} finished`,
    `${formatCount(started)} started`,
  ].filter(Boolean).join(" · ");
  renderIfChanged(getElement("rows"), [list.rows, order], () =>
    list.rows.map((volume) => createRow(volume, order)),
  );
  const [first, last, total] = [offset + 1, offset + list.rows.length, list.match_count];
  getElement("position").textContent = total
    ? `${formatCount(first)}–${formatCount(last)} of ${formatCount(total)}`
    : "No volumes match.";
  getElement("previous").disabled = !offset;
  getElement("next").disabled = offset + rowLimit >= total;
  renderUnlisted(list.unlisted);
  getElement("notices").textContent = list.notices.join("\n");
}

function renderUnlisted(unlisted) {
  const [summary, messageList] = getElement("unlisted").children;
  const ignored = Object.entries(unlisted.ignored_counts)
    .map(([reason, count]) => `${reason} (${formatCount(count)})`)
    .join(", ");
  getElement("unlisted").hidden = !unlisted.count && !ignored;
  summary.textContent = `Files and ids that are not listed: ${formatCount(unlisted.count)}.`;
  if (ignored) summary.textContent += ` Ignored: ${ignored}.`;
  const omittedCount = unlisted.omitted_message_count;
  const remainder = omittedCount ? [`and ${formatCount(omittedCount)} more`] : [];
  renderIfChanged(messageList, unlisted, () =>
    [...unlisted.messages, ...remainder].map((message) => createElement("li", {}, message)),
  );
}

async function refreshList(newOffset = offset) {
  clearTimeout(timer);
  offset = newOffset;
  const query = (latestQuery = { ...Object.fromEntries(new FormData(filterForm)), offset });
  sessionStorage.setItem("list", new URLSearchParams(query));
  try {
    const list = await requestJson("volumes", query);
    if (query !== latestQuery) return;
    if (offset && !list.rows.length) return refreshList(0);
    showAlert(null);
    renderList(list, query.order);
    if (list.is_mapping) timer = setTimeout(refreshList, REFRESH_INTERVAL_MS);
  } catch (error) {
    if (query !== latestQuery) return;
    showAlert(error.message);
    timer = setTimeout(refreshList, REFRESH_INTERVAL_MS);
  }
}

for (const field of filterForm.elements) field.value = initialQuery.get(field.name) ?? field.value;
getElement("legend").append(
  ...genres.map(({ color, name }) => createElement("span", {}, createSwatch(color), name)),
);
filterForm.addEventListener("input", () => refreshList(0));
filterForm.addEventListener("submit", (event) => event.preventDefault());
getElement("previous").addEventListener("click", () => refreshList(Math.max(offset - rowLimit, 0)));
getElement("next").addEventListener("click", () => refreshList(offset + rowLimit));
addEventListener("focus", () => refreshList());
addEventListener("pageshow", () => refreshList());
