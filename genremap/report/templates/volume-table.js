const PAGE_SIZE = 25;
const filterForm = document.getElementById("filters");
const previousButton = document.getElementById("previous");
const nextButton = document.getElementById("next");
const tableBody = document.querySelector("#volumes tbody");
const sortButtons = document.querySelectorAll("#volumes [data-sort]");
const genreNames = new Set(filterForm.dataset.genreNames.split(" "));
const collator = new Intl.Collator("en", { numeric: true });

/** Returns the words of `text`, ignoring case, accents and punctuation. */
function splitWords(text) {
  const folded = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return folded.replace(/\bnon[- ]fiction/g, "nonfiction").match(/[\p{L}\p{N}]+/gu) ?? [];
}

const entries = [...tableBody.rows].map((row) => {
  const volume = JSON.parse(row.dataset.volume);
  return { ...volume, row, words: splitWords(volume.text) };
});
let sortedEntries = entries;

/** A genre's name must equal a word, digits may be part of one, and other terms are prefixes. */
function matchesTerm(word, term) {
  if (genreNames.has(term)) return word === term;
  return /\d/.test(term) ? word.includes(term) : word.startsWith(term);
}

/** The bounds are inclusive, and may be empty. A missing value fails any bound. */
function isInRange(value, min, max) {
  if (value === null) return !min && !max;
  return (!min || value >= Number(min)) && (!max || value <= Number(max));
}

function filterEntries() {
  const filters = Object.fromEntries(new FormData(filterForm));
  const terms = splitWords(filters.search);
  return sortedEntries.filter(
    (entry) =>
      terms.every((term) => entry.words.some((word) => matchesTerm(word, term))) &&
      (!filters.mainGenre || entry.mainGenres.includes(filters.mainGenre)) &&
      (!filters.pageGenre || entry.pageGenres.includes(filters.pageGenre)) &&
      isInRange(entry.year, filters.minYear, filters.maxYear) &&
      isInRange(entry.confidence, filters.minConfidence, filters.maxConfidence),
  );
}

/** Shows one page of the rows that pass every filter, starting at `offset`. */
function showRows(offset) {
  const matches = filterEntries();
  const rows = matches.slice(offset, offset + PAGE_SIZE).map(({ row }) => row);
  tableBody.replaceChildren(...rows);
  document.getElementById("row-range").textContent = matches.length
    ? `${offset + 1} to ${offset + rows.length} of ${matches.length}`
    : "No match";
  previousButton.disabled = offset === 0;
  nextButton.disabled = offset + PAGE_SIZE >= matches.length;
  previousButton.onclick = () => showRows(offset - PAGE_SIZE);
  nextButton.onclick = () => showRows(offset + PAGE_SIZE);
}

/** Sorts by the column of `button`, or reverses its order. Missing values are always last. */
function sortRows(button) {
  const sign = button.parentElement.ariaSort === "ascending" ? -1 : 1;
  for (const { parentElement } of sortButtons) parentElement.ariaSort = null;
  button.parentElement.ariaSort = sign > 0 ? "ascending" : "descending";
  const field = button.dataset.sort;
  sortedEntries = entries.toSorted(({ [field]: first }, { [field]: second }) => {
    if (first === null || second === null) return (first === null) - (second === null);
    return sign * (typeof first === "number" ? first - second : collator.compare(first, second));
  });
  showRows(0);
}

for (const button of sortButtons) button.onclick = () => sortRows(button);
filterForm.oninput = () => showRows(0);
filterForm.onsubmit = (event) => event.preventDefault();
// The browser restores the fields of a revisited page after this script has run.
addEventListener("pageshow", () => showRows(0));
sortRows(document.querySelector("[data-sort=year]"));
