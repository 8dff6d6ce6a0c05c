// Sorts, filters and pages the boards. ROWS, from rows.js, has a list of rows for each board.
"use strict";

// The parts of a row. Its HTML was escaped when the site was built.
const KEYS = ["html", "name", "value", "latency", "hardware", "framework", "date"];
const MORE_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true });
const filters = document.querySelector(".filters");

function matching(rows) {
  for (const [key, text] of new FormData(filters)) {
    const column = KEYS.indexOf(key);
    const wanted = text.trim().toLowerCase();
    if (wanted) rows = rows.filter((row) => (row[column] ?? "").toLowerCase().includes(wanted));
  }
  return rows;
}

// "rank" is the board's own order. A row without the value goes last in either direction.
function sorted(rows, key, direction) {
  if (key === "rank") return direction > 0 ? rows : [...rows].reverse();
  const column = KEYS.indexOf(key);
  return [...rows].sort(({ [column]: a }, { [column]: b }) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
}

function setUpBoard(board) {
  const all = ROWS[board.dataset.rows];
  const first = Number(board.dataset.first);
  const more = board.querySelector("footer button");
  let [rows, key, direction, limit] = [all, "rank", 1, first];

  function draw() {
    const found = matching(rows);
    const shown = found.slice(0, limit);
    board.querySelector("tbody").innerHTML = shown.map(([html]) => html).join("");
    board.querySelector("output").value = found.length
      ? `${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}`
      : "No row matches the filters.";
    more.hidden = shown.length === found.length;
  }

  for (const button of board.querySelectorAll("th button")) {
    button.addEventListener("click", () => {
      direction = button.dataset.key === key ? -direction : 1;
      key = button.dataset.key;
      rows = sorted(all, key, direction);
      board.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
      button.parentElement.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      draw();
    });
  }
  more.addEventListener("click", () => {
    limit += MORE_ROWS;
    draw();
  });
  filters.addEventListener("input", () => {
    limit = first;
    draw();
  });
  draw();
}

// A task shows one board at a time. Clicking a tile chooses it.
function setUpTiles(task) {
  const tiles = [...task.querySelectorAll(".tile")];
  function choose(chosen) {
    for (const tile of tiles) {
      tile.setAttribute("aria-current", tile === chosen);
      document.getElementById(tile.hash.slice(1)).hidden = tile !== chosen;
    }
  }
  for (const tile of tiles) {
    tile.addEventListener("click", (event) => {
      event.preventDefault();
      choose(tile);
    });
  }
  choose(tiles.find((tile) => tile.hash === location.hash) ?? tiles[0]);
}

if (filters) {
  filters.hidden = false;
  filters.addEventListener("submit", (event) => event.preventDefault());
  document.querySelectorAll(".board").forEach(setUpBoard);
  document.querySelectorAll(".task").forEach(setUpTiles);
}
